"""Learns the candidates that a search tries first, and writes them to ecc/searches/portfolio.json.

    python -m benchmarks.portfolio FOLDER

The folder holds NAME-train and NAME-test files: tables as CSV with a column "label", and series as npz. Every candidate
is trained on every set. For each shape of problem, those are then picked that together come nearest to each set's best.
Keep out of the folder any set that a benchmark reports on.
"""

import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path

import joblib
import numpy as np
import torch

import ecc
from benchmarks.search import kept
from ecc.analysis.question import Question
from ecc.data import Data
from ecc.learners.space import Range, short
from ecc.measures import Limits
from ecc.searches.budgets import Budget
from ecc.searches.context import SearchInputs, TrialContext
from ecc.searches.families import our_families
from ecc.searches.portfolio import FILE, Entry, shape_of
from ecc.searches.rating import blurred_errors, margins
from ecc.searches.recipes import COMPONENTS, COPIES, TAUGHT
from ecc.searches.results import TrialOutcome
from ecc.searches.studies import FamilyStudy, studies_within
from ecc.searches.trials import Trial

BYTES = {".csv": 4096, ".npz": 14_000}  # of the limited problems
SECONDS = 0.5  # that a fit is meant to take
LONGEST = 12
# How many candidates each family has: its own guess, and then others near it.
CANDIDATES = {
    ".csv": {"boosted": 14, "mlp": 9, "svc": 10, "extra_trees": 4, "forest": 2, "loglc": 3, "protonn": 2}
    | {"tree": 1, "ldc": 1, "qdc": 1, "knnc": 1},
    ".npz": {"ridge": 5, "ldc": 2, "extra_trees": 1, "convnet": 1, "svc": 1},
}
CHANGED_SHARE = 0.5  # of a candidate's values
SPREAD = 0.25  # of a range's logarithm: the deviation of a changed value from the guess
NOISE = 0.02  # of error. A gap to the best counts in the best's error plus this
MOST_ENTRIES = 8
LEAST_GAIN = 0.002  # of the mean gap, that a further entry must bring


def load(train: Path) -> Data:
    test = train.with_name(train.name.replace("-train", "-test"))
    if train.suffix == ".npz":
        return ecc.data.signal(train, test_path=test, val=0.1)
    return ecc.data.table(train, "label", test_path=test, val=0.2)


def studies_of(train: Path, limits: Limits, store: Path) -> tuple[TrialContext, dict[str, FamilyStudy]]:
    inputs = SearchInputs(load(train), Question.of(limit=dict(limits)), store, 0, None, store / "features.sqlite")
    context = TrialContext(inputs, torch.device("cpu"))
    studies = studies_within(Budget("limits", limits, share=1), our_families(), context, None)
    return context, {study.name: study for study in studies}


def candidates(largest: Path, limits: Limits) -> list[Entry]:
    """Draws the candidates from the ranges of the largest set, which are the widest."""
    with tempfile.TemporaryDirectory() as store:
        _, studies = studies_of(largest, limits, Path(store))
    random = np.random.RandomState(0)
    entries = []
    for family, count in CANDIDATES[largest.suffix].items():
        entries += [Entry(family, {}), *(_near_the_guess(studies[family], random) for _ in range(count - 1))]
    return [entry for place, entry in enumerate(entries) if entry not in entries[:place]]


def _near_the_guess(study: FamilyStudy, random: np.random.RandomState) -> Entry:
    fixed = COMPONENTS, COPIES, TAUGHT, study.space.size if study.space.prefixes else None
    values = {}
    for name, allowed in study.ranges.items():
        if name in fixed or (random.rand() > CHANGED_SHARE and len(study.space.settings) > 3):
            continue
        if not isinstance(allowed, Range):
            values[name] = allowed[random.randint(len(allowed))]
        elif allowed.low > 0:
            value = allowed.first * (allowed.high / allowed.low) ** (SPREAD * random.randn())
            values[name] = short(value)
    within = Entry(study.name, values).within(study.ranges)
    return Entry(study.name, {name: value for name, value in within.items() if value != study.first_values[name]})


def errors_on(train: Path, limits: Limits, entries: list[Entry]) -> tuple[str, list[float]]:
    """Returns the problem's shape, and each candidate's smoothed error on its test file. One that failed has 1."""
    torch.set_num_threads(1)
    errors = []
    with tempfile.TemporaryDirectory() as store:
        context, studies = studies_of(train, limits, Path(store))
        for entry in entries:
            study = studies[entry.family]
            problem = replace(study.problem, seconds=SECONDS)
            result = context.do(Trial(study.family, study.values_of(entry), problem, limits, limits), LONGEST)
            rows = result.rated.run.scored("test") if result.outcome == TrialOutcome.FINISHED and result.rated else None
            errors.append(1.0 if rows is None else float(blurred_errors(margins(rows.scores, rows.y)).mean()))
    return shape_of(study.problem), errors


def picked(errors: np.ndarray) -> list[int]:
    """Picks candidates one by one, each time the one that most lowers the mean gap to the sets' best errors."""
    best = errors.min(axis=1, keepdims=True)
    gaps = np.minimum((errors - best) / (best + NOISE), 1)
    reached = np.ones((len(errors), 1))
    order: list[int] = []
    while len(order) < MOST_ENTRIES:
        means = np.minimum(gaps, reached).mean(axis=0)
        if means.min() > reached.mean() - LEAST_GAIN:
            break
        order.append(int(means.argmin()))
        reached = np.minimum(reached, gaps[:, order[-1:]])
    return order


def _kept_errors(train: Path, limits: Limits, entries: list[Entry]) -> tuple[str, list[float]]:
    return kept(f"portfolio {train.name} {dict(limits)}", lambda: errors_on(train, limits, entries))


def learned(files: list[Path], limits: Limits) -> dict[str, list[dict]]:
    entries = candidates(max(files, key=lambda file: file.stat().st_size), limits)
    by_shape = defaultdict(list)
    for shape, errors in joblib.Parallel(-1)(joblib.delayed(_kept_errors)(file, limits, entries) for file in files):
        by_shape[shape].append(errors)
    return {shape: [asdict(entries[place]) for place in picked(np.array(rows))] for shape, rows in by_shape.items()}


def main(folder: Path) -> None:
    portfolio = json.loads(FILE.read_text())
    for suffix, most_bytes in BYTES.items():
        if files := sorted(folder.glob(f"*-train{suffix}")):
            for limits in (Limits(), Limits(bytes=most_bytes)):
                portfolio |= learned(files, limits)
    shapes = (
        f'  "{shape}": [\n' + ",\n".join(f"    {json.dumps(entry)}" for entry in entries) + "\n  ]"
        for shape, entries in sorted(portfolio.items())
    )
    FILE.write_text("{\n" + ",\n".join(shapes) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
