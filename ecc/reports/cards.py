"""What the page shows of one run: where its cost goes, its members, and its mistakes."""

from typing import Any

import numpy as np

from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.reports.commands import run_words, train_command
from ecc.reports.stage_table import stage_table
from ecc.runs.record import Run

MATRIX_CLASSES = 60  # with more, only the worst pairs are listed
FEWEST_PAIRS = 10


def card(decision: Comparison, point: Point, run: Run, most_pairs: int) -> dict[str, Any]:
    facts = run.result["facts"]
    return {
        "seed": run.seed,
        "words": None if run.result["foreign"] else run_words(decision, run),
        "judgedLayout": point.layout(run),
        "foreign": run.result["foreign"],
        "command": train_command(run),
        "stages": stage_table(run, point.values[point.runs.index(run)]),
        "members": [_member_name(decision, label) for label in facts.get("members", [])],
        "settled": facts.get("settled"),
        **_mistakes(decision, point, run, most_pairs),
    }


def _member_name(decision: Comparison, label: str) -> str:
    """A member that is on the page itself goes by the same name."""
    return next((point.name for point in decision.points if point.label == label), label)


def _mistakes(decision: Comparison, point: Point, run: Run, most_pairs: int) -> dict[str, Any]:
    """`wrong` lists a true class, an answer and a count, for the commonest pairs. `unlisted` rows are in the others."""
    classes = len(decision.data["classes"])
    counts = decision.answers(point, "test").confusion(point.runs.index(run), classes)
    right, rejected, wrong = counts.diagonal().copy(), counts[:, -1], counts[:, :-1]
    np.fill_diagonal(wrong, 0)
    pairs = np.argwhere(wrong)
    matrix = classes <= MATRIX_CLASSES
    pairs = pairs[np.argsort(-wrong[*pairs.T], kind="stable")[: max(most_pairs * matrix, FEWEST_PAIRS)]]
    return {
        "right": right.tolist() if matrix else None,
        "rejected": rejected.tolist() if matrix and decision.question.reject_cost is not None else None,
        "wrong": np.column_stack([pairs, wrong[*pairs.T]]).tolist(),
        "unlisted": int(wrong.sum() - wrong[*pairs.T].sum()),
    }
