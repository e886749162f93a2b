"""Whether an export gives the scores and the labels that Python does."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from ecc.data.core import Signal
from ecc.runs.classifier import Model
from ecc.runs.record import kept_rows
from ecc.stages import Aesa, Chain, Encode, Neighbours, Select, Stage
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.neighbours import votes
from ecc.stages.search import distance_products

TOLERANCE = 1e-3  # of the range of a row's scores
ROUNDING = 4e-6  # of a stage's outputs: many roundings' worth
DRAWS = 256  # of that rounding, for a row that differs
MADE_UP_ROWS = 512
BATCH_ROWS = 256  # for onnxruntime
BATCH_VALUES = 2**17  # a graph holds many copies of a long window's frames


@dataclass(frozen=True)
class Agreement:
    """For each row."""

    same_label: np.ndarray
    near_tie: np.ndarray  # rounding could turn one of the model's comparisons, and give the export's scores
    wrong: np.ndarray  # only the first few are looked into, so there may be more


def rows_to_check(model: Model) -> tuple[np.ndarray, str]:
    """The held-out rows or, if the run was copied without them, random ones; and which they are."""
    if (rows := kept_rows(model.run, "test")) is not None:
        return rows, "held-out rows"
    random, schema = np.random.RandomState(0), model.schema
    low, high = schema.pixel_range or (0, 1)
    x = random.uniform(low, high, (500, model.run.result["data"]["features"]))
    for i, column in enumerate(schema.columns):
        levels = 2 if column.boolean else len(column.categories or ())
        x[:, i] = np.floor(x[:, i] * levels) if levels else (column.typical or 1) * 2 * x[:, i]
    return x.astype(np.float32), "random rows (the held-out rows are not beside this run)"


def made_up_rows(model: Model, x: np.ndarray) -> np.ndarray:
    """They reach what `x` may not: mixtures of two rows, and in a table each column blank or of no known category."""
    random, columns = np.random.RandomState(0), model.schema.columns
    mixed, other = (x.take(random.randint(len(x), size=MADE_UP_ROWS), axis=0) for _ in range(2))
    np.copyto(mixed, other, where=random.rand(*mixed.shape) < 0.5)
    for row in range(MADE_UP_ROWS // 2) if columns else ():
        mixed[row, row % len(columns)] = -1 if columns[row % len(columns)].categories else np.nan
    return mixed


def as_stream(signal: Signal, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows one after another as readings × channels, and the first windows that a stream cuts from those."""
    readings = x.reshape(-1, *signal.shape).transpose(0, 2, 1).reshape(-1, len(signal.channels))
    windows = sliding_window_view(readings, signal.window, axis=0)[:: signal.hop][: 2 * len(x)]
    return readings[: signal.window + (len(windows) - 1) * signal.hop], windows.reshape(len(windows), -1)


def agreement(model: Model, x: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> Agreement:
    """`labels` and `scores` are the export's, for the rows `x`."""
    expected = model.scores(x)
    if model.quantiser is not None:  # nothing is rounded differently
        same = labels == model.answers(expected)
        return Agreement(same, np.zeros_like(same), ~same | (scores != expected).any(axis=1))
    allowed = _allowance(model, x, expected)
    differing = ~(np.abs(scores - expected) <= allowed).all(axis=1)
    wrong = ~np.isfinite(scores).all(axis=1)
    for row in np.flatnonzero(~wrong & (model.answers(np.nan_to_num(scores)) != labels)):
        wrong[row] = not _rule_is_tied(model, scores[row], labels[row])
    with _rounded_at_random(model.stages):
        for row in np.flatnonzero(differing):
            if wrong.any():
                break
            possible = model.scores(x[[row] * DRAWS])
            # Where huge terms cancel, no two draws are alike, and none would land on the export's scores.
            scatter = np.quantile(np.abs(np.diff(possible, axis=0)), 0.1, axis=0)
            wrong[row] = not (np.abs(possible - scores[row]) <= allowed[row] + scatter).all(axis=1).any()
    same = labels == model.answers(expected)
    return Agreement(same, (differing | ~same) & ~wrong, wrong)


def _allowance(model: Model, x: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How far each score may be off: the tolerance, and Python's own rounding when it sums in another order."""
    ranges = np.ptp(scores, axis=1, keepdims=True)
    alone = np.concatenate([model.scores(row[None]) for row in x[:8]])
    noise = np.median(np.abs(alone - scores[:8]).max(axis=1))
    return TOLERANCE * np.maximum(ranges, np.median(ranges)) + ROUNDING * np.abs(scores) + 16 * noise


def _rule_is_tied(model: Model, scores: np.ndarray, label: int) -> bool:
    """An export works out expected costs in float32. Finding the top score involves no rounding."""
    nudges = np.random.RandomState(0).randn(DRAWS, len(scores)) * (np.abs(scores) + 1 / model.calibration.gain)
    return model.rule is not None and label in model.answers(scores + ROUNDING * nudges)


@contextmanager
def _rounded_at_random(model: Chain) -> Iterator[None]:
    """Every stage that computes is a little off. The input is not, since the export gets exactly the same."""
    generator = torch.Generator().manual_seed(0)

    def noisy(values: Tensor) -> Tensor:
        size = values.abs() + values.abs().flatten(1).median(dim=1).values.view(-1, *[1] * (values.dim() - 1))
        return values + ROUNDING * size * torch.randn(values.shape, generator=generator)

    def hook(stage: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if isinstance(stage, Neighbours | Aesa):
            products = stage.products if isinstance(stage, Neighbours) else distance_products(stage.vectors)
            nearest = noisy(products(inputs[0])).topk(stage.k, largest=False).indices
            return votes(stage.labels[nearest], stage.classes)
        exact = isinstance(stage, Chain | Select | Encode | MarkBlanks) or not output.is_floating_point()
        return output if stage.branches or exact else noisy(output)

    with ExitStack() as hooks:
        for stage in model.modules():
            if isinstance(stage, Stage):
                hooks.enter_context(stage.register_forward_hook(hook))
        yield


def onnx_answers(content: bytes, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels and scores, from onnxruntime."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    # One row, then larger batches, which shows that the batch size is free.
    rows = min(max(BATCH_VALUES // x.shape[1], 2), BATCH_ROWS)
    batches = [batch for batch in np.split(x, range(1, len(x), rows)) if len(batch)]
    labels, scores = zip(*(session.run(["label", "scores"], {"features": batch}) for batch in batches))
    return np.concatenate(labels), np.concatenate(scores)
