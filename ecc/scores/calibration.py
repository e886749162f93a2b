"""Scores as probabilities: softmax(gain · scores + offsets), fitted on held-out rows."""

from dataclasses import dataclass

import numpy as np

ABSENT = -1e30  # the score of a class that had no training rows
FOLDS = 5
GAIN_ROWS = 4000  # are enough to fit one number
OFFSET_ROWS = 20_000  # and these for an offset for each class


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -700))
    return weights / weights.sum(axis=1, keepdims=True)


def _centred(scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64)
    return np.where(scores <= ABSENT / 2, -1e200, scores - scores.max(axis=1, keepdims=True))


def _targets(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Gives one-hot targets, with one row's worth of doubt for the best rivals, so that no model is certain."""
    rows = np.arange(len(y))
    rivals = scores.copy()
    rivals[rows, y] = -np.inf
    targets = np.zeros_like(scores)
    targets[rows, rivals.argmax(axis=1)] = 1 / (len(y) + 2)
    targets[rows, y] = 1 - 1 / (len(y) + 2)
    return targets


def fit_gain(scores: np.ndarray, y: np.ndarray) -> float:
    """Finds the inverse temperature with the least log loss. That is convex, so bisection on its slope does."""
    scores = _centred(scores)
    known = scores[np.arange(len(y)), y] > -1e199
    step = len(y) // GAIN_ROWS + 1
    scores = scores[known][::step]
    y = y[known][::step]
    gaps = -scores[(scores < 0) & (scores > -1e199)]
    if not len(gaps):
        return 1.0
    wanted = (_targets(scores, y) * np.where(scores > -1e199, scores, 0)).sum()
    low = np.log(1e-3 / gaps.max())
    high = np.log(1e4 / np.median(gaps))
    for _ in range(16):
        middle = (low + high) / 2
        expected = (softmax(np.exp(middle) * scores) * scores).sum()
        low, high = (middle, high) if expected < wanted else (low, middle)
    return float(np.exp((low + high) / 2))


def log_loss(scores: np.ndarray, y: np.ndarray, gain: float) -> float:
    return float(-np.log(softmax(gain * _centred(scores))[np.arange(len(y)), y].clip(min=1e-6)).mean())


@dataclass(frozen=True)
class Calibration:
    gain: float
    offsets: tuple[float, ...]

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray) -> "Calibration":
        """Fits a gain, then offsets that bring each class's total probability towards its count, then the gain."""
        step = len(y) // OFFSET_ROWS + 1
        scores = scores[::step]
        y = y[::step]
        gain = fit_gain(scores, y)
        centred = _centred(scores)
        counts = np.bincount(y, minlength=scores.shape[1])
        offsets = np.zeros(scores.shape[1])
        for _ in range(12):
            p = softmax(gain * centred + offsets)
            # Damped Newton steps under a unit Gaussian prior, which holds back the offsets of rare classes.
            offsets += np.clip((counts - p.sum(axis=0) - offsets) / (2 * (p * (1 - p)).sum(axis=0) + 1), -1, 1)
        again = fit_gain(np.where(centred > -1e199, gain * centred + offsets, ABSENT), y)
        return cls(gain * again, tuple((offsets * again).tolist()))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.gain * _centred(scores) + np.array(self.offsets))


def cross_folds(rows: int, units: np.ndarray | None = None) -> list[np.ndarray]:
    """Gives masks that deal validation rows into folds, for what is fitted on them and then competes on them.

    Rows of one unit stay together, if there are units enough for every fold.
    """
    places = np.arange(rows)
    if units is not None and len(np.unique(units)) >= FOLDS:
        places = np.unique(units, return_inverse=True)[1]
    folds = min(FOLDS, rows)
    return [places % folds == fold for fold in range(folds)]
