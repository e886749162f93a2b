"""Scores that a model can fairly be chosen by: on held-out rows, by folds, or cross-fitted."""

from dataclasses import replace

import numpy as np
import torch

from ecc.data.core import Split
from ecc.errors import NotApplicable
from ecc.runs.counting import Measured
from ecc.runs.fitting import Fitted, Trainer, within
from ecc.runs.store import PlannedRun


def validation_scores(
    planned: PlannedRun, trainer: Trainer, fitted: Fitted, held: Split
) -> tuple[Measured | None, np.ndarray | None]:
    """Scores on rows that had no part in the fit, and those rows' FLOPs where they vary."""
    folds, crossed = planned.data.folds, fitted.context.cross_fitted
    if not len(held):
        return None, None
    val = trainer.score(fitted, held) if folds is None or fitted.model.branches else None
    tallies = None if val is None else val.tallies
    if crossed is not None:
        return Measured(trainer.widen(crossed[0].numpy()), tallies), None if tallies is None else crossed[1].numpy()
    if folds is None:
        assert val is not None
        for member in fitted.borrowed_cross_fits:
            deployed = trainer.widen(member.stage().map(torch.as_tensor(held.x, device=trainer.device)).cpu().numpy())
            val = replace(val, scores=_as_cross_fitted(val.scores, deployed, trainer.widen(member.val_scores.numpy())))
        return val, val.flops
    scores, flops = _by_folds(planned, trainer, folds)
    return Measured(scores, tallies), None if tallies is None else flops


def _by_folds(planned: PlannedRun, trainer: Trainer, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each training row's scores and FLOPs, from a fit without its fold."""
    held = planned.data.train
    scores, flops = np.empty((len(held), len(planned.data.classes)), dtype=np.float32), np.zeros(len(held))
    for fold in range(folds.max() + 1):
        doing = within(trainer.doing, f"fold {fold + 1}")
        part = Trainer(planned.data, planned.seed, trainer.device, trainer.shared, doing, without_fold=fold)
        if len(part.present) < 2:
            raise NotApplicable("A fold leaves only one class to train on. Lower data.folds, or add rows.")
        rows, own = folds == fold, part.fit(planned.learner)
        found = part.score(own, held[rows])
        spent = np.array([own.model.ops().flops]) if found.flops is None else found.flops
        scores[rows], flops[rows] = found.scores, spent if len(spent) == rows.sum() else spent.mean()
    return scores, flops


def _as_cross_fitted(scores: np.ndarray, deployed: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """A wrapper's validation scores, less what its member gained by being fitted on those rows.

    Where the wrapper repeats the `deployed` member's answer, it gives the `crossed` answer instead.
    """
    seen, unseen = deployed.argmax(axis=1), crossed.argmax(axis=1)
    rows, swapped = np.flatnonzero(scores.argmax(axis=1) == seen), scores.copy()
    swapped[rows, seen[rows]], swapped[rows, unseen[rows]] = scores[rows, unseen[rows]], scores[rows, seen[rows]]
    return swapped
