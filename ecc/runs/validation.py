"""Scores that a model can fairly be chosen by: on held-out rows, by folds, or cross-fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from ecc.data.core import Split
from ecc.data.tables.prices import ColumnPrices
from ecc.errors import NotApplicable
from ecc.runs.counting import Measured
from ecc.runs.fitting import Fitted, Trainer, within
from ecc.runs.store import PlannedRun


@dataclass(frozen=True)
class Validated:
    measured: Measured
    flops: np.ndarray | None  # each row's, where they vary
    read: np.ndarray | None  # with data.costs, each row's columns


def validated(planned: PlannedRun, trainer: Trainer, fitted: Fitted, held: Split) -> Validated | None:
    """Scores the rows that had no part in the fit, and counts what those rows cost."""
    folds = planned.data.folds
    crossed = fitted.context.cross_fitted
    if not len(held):
        return None
    val = trainer.score(fitted, held) if folds is None or fitted.model.branches else None
    tallies = None if val is None else val.tallies
    if crossed is not None:
        unseen = None if folds is None else fitted.context.cross_fitted_read
        read = trainer.read(fitted, held) if unseen is None else unseen.numpy()
        flops = None if tallies is None else crossed[1].numpy()
        return Validated(Measured(trainer.widen(crossed[0].numpy()), tallies), flops, read)
    if folds is None:
        assert val is not None
        for member in fitted.borrowed_cross_fits:
            deployed = trainer.widen(member.stage().map(torch.as_tensor(held.x, device=trainer.device)).cpu().numpy())
            val = replace(val, scores=_as_cross_fitted(val.scores, deployed, trainer.widen(member.val_scores.numpy())))
        return Validated(val, val.flops, trainer.read(fitted, held))
    folded = _by_folds(planned, trainer, tallies)
    prices = ColumnPrices.of(planned.data.schema.columns)
    return _at_least(folded, None if val is None else val.flops, trainer.read(fitted, held), prices)


def _at_least(
    folded: Validated, flops: np.ndarray | None, read: np.ndarray | None, prices: ColumnPrices | None
) -> Validated:
    """Takes the stored model's costs, where even on its own rows it costs more than the folds' models."""
    if flops is not None and folded.flops is not None and flops.mean() > folded.flops.mean():
        folded = replace(folded, flops=folded.flops * (flops.mean() / folded.flops.mean()))
    if prices and read is not None and folded.read is not None and prices(read).mean() > prices(folded.read).mean():
        folded = replace(folded, read=read)
    return folded


def fold_trainers(whole: Trainer) -> Iterator[tuple[Trainer, np.ndarray]]:
    """Yields for each fold a trainer that lacks it, and a mask of its rows."""
    folds = np.asarray(whole.data.folds)
    for fold in range(folds.max() + 1):
        doing = within(whole.doing, f"fold {fold + 1}")
        part = Trainer(whole.data, whole.seed, whole.device, whole.shared, doing, without_fold=fold)
        if len(part.present) < 2:
            raise NotApplicable("A fold leaves only one class to train on. Lower data.folds, or add rows.")
        yield part, folds == fold


def _by_folds(planned: PlannedRun, trainer: Trainer, tallies: np.ndarray | None) -> Validated:
    """Scores each training row by a fit without its fold."""
    held = planned.data.train
    scores = np.empty((len(held), len(planned.data.classes)), dtype=np.float32)
    flops = np.zeros(len(held))
    read = None
    for fold_trainer, rows in fold_trainers(trainer):
        fitted = fold_trainer.fit_once(planned.learner)
        unseen = fold_trainer.score(fitted, held[rows])
        spent = np.array([fitted.model.ops().flops]) if unseen.flops is None else unseen.flops
        scores[rows] = unseen.scores
        flops[rows] = spent if len(spent) == rows.sum() else spent.mean()
        if (columns := fold_trainer.read(fitted, held[rows])) is not None:
            read = np.zeros(held.x.shape, dtype=bool) if read is None else read
            read[rows] = columns
    return Validated(Measured(scores, tallies), None if tallies is None else flops, read)


def _as_cross_fitted(scores: np.ndarray, deployed: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """Takes from a wrapper's validation scores what its member gained by being fitted on those rows.

    Where the wrapper repeats the `deployed` member's answer, it gives the `crossed` answer instead.
    """
    seen = deployed.argmax(axis=1)
    unseen = crossed.argmax(axis=1)
    rows = np.flatnonzero(scores.argmax(axis=1) == seen)
    swapped = scores.copy()
    swapped[rows, seen[rows]] = scores[rows, unseen[rows]]
    swapped[rows, unseen[rows]] = scores[rows, seen[rows]]
    return swapped
