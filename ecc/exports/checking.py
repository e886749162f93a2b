"""Whether an export answers as Python does."""

from dataclasses import dataclass

import numpy as np
import torch

from ecc.runs.classifier import Model, held_out_rows
from ecc.stages import Aesa, Chain, Neighbours

NUDGE = 1e-5  # of a row's values: many roundings' worth, and far below anything that means something


@dataclass(frozen=True)
class Agreement:
    rows: int
    differing: int
    near_ties: int  # of those that differ

    @property
    def sound(self) -> bool:
        return self.near_ties == self.differing


def rows_to_check(model: Model) -> tuple[np.ndarray, str]:
    """The held-out rows or, if the run was copied without them, random ones; and which they are."""
    if (rows := held_out_rows(model.run)) is not None:
        return rows, "held-out rows"
    random, schema = np.random.RandomState(0), model.schema
    low, high = schema.pixel_range or (0, 1)
    x = random.uniform(low, high, (500, model.run.result["data"]["features"]))
    for i, column in enumerate(schema.columns):
        x[:, i] = (
            (x[:, i] * len(column.categories)).astype(int) if column.categories else (column.typical or 1) * 2 * x[:, i]
        )
    return x.astype(np.float32), "random rows (the held-out rows are not beside this run)"


def agreement(model: Model, x: np.ndarray, labels: np.ndarray) -> Agreement:
    """A difference is a near-tie if Python gives the export's answer too once the row or its scores are nudged."""
    differing = np.flatnonzero(model.answers(model.scores(x)) != labels)
    random, ties = np.random.RandomState(0), 0
    numeric = np.array([column.categories is None for column in model.schema.columns] or [True])
    spread = np.nan_to_num(np.abs(x)).mean(axis=0) * numeric
    for row in differing[:200]:
        scores = model.scores((x[row] + NUDGE * spread * random.randn(64, x.shape[1])).astype(np.float32))
        scores = scores + NUDGE * np.abs(scores).max() * random.randn(*scores.shape)
        ties += labels[row] in model.answers(scores) or _equally_near(model, x[row])
    return Agreement(len(x), len(differing), len(differing) if ties == len(differing[:200]) else ties)


def _equally_near(model: Model, row: np.ndarray) -> bool:
    """Whether the last neighbour that votes is no nearer than the first that does not, as happens among categories."""
    for chain in (part for part in model.stages.modules() if isinstance(part, Chain)):
        last = chain.stages[-1]
        if isinstance(last, Neighbours | Aesa) and last.k < len(last.labels):
            vectors = last.vectors if isinstance(last, Aesa) else last.products.dense() / -2
            x = Chain(list(chain.stages[:-1])).map(torch.from_numpy(row[None]))
            inner, outer = (vectors - x).square().sum(dim=1).sort().values[last.k - 1 : last.k + 1]
            if outer - inner <= NUDGE * (outer + x.square().sum()):
                return True
    return False


def onnx_labels(content: bytes, x: np.ndarray) -> np.ndarray:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    # One row, then larger batches, which shows that the batch size is free.
    batches = [batch for batch in np.split(x, range(1, len(x), 256)) if len(batch)]
    return np.concatenate([session.run(["label"], {"features": batch})[0] for batch in batches])
