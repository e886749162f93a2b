"""What "error" means when some classes matter more than others, and the threshold that such a metric needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ecc.errors import UnknownClass, listing, one_of
from ecc.scores.calibration import ABSENT, Calibration, cross_folds
from ecc.scores.intervals import effective_rows, safe_share
from ecc.scores.rule import class_place, with_offsets

Name = Literal["error", "balanced_error", "f1", "auc", "recall"]
NAMES = get_args(Name)
SCORES = "f1", "auc", "recall"  # of these, more is better
SUMMED_FROM = 1e-9  # thresholds whose losses are closer than this are equally good


@dataclass(frozen=True)
class Metric:
    """`positive` is a class's place. Without one, f1 and auc are means over the classes, each against the rest."""

    name: Name
    positive: int | None = None
    false_alarms: float | None = None  # the largest share of the other rows that may be called positive

    @classmethod
    def of(
        cls, name: Name, positive: Any, false_alarms: float | None, classes: Sequence[str], counts: Sequence[int]
    ) -> "Metric | None":
        """Gives the metric, or None for the plain error. Of two classes, the rarer is the positive one by default."""
        one_of("metric", name, NAMES)
        place = None if positive is None else class_place(_spelled(positive, classes), classes, "positive")
        if place is None and len(classes) == 2:
            place = int(counts[1] <= counts[0])
        if place is None and false_alarms is not None:
            raise UnknownClass(f"Name the class to find with positive=: {listing(classes, 'or')}.")
        return None if name == "error" and false_alarms is None else cls(name, place, false_alarms)

    def title(self, classes: Sequence[str]) -> str:
        name = {"balanced_error": "balanced error", "f1": "F1", "auc": "AUC"}.get(self.name, self.name)
        if self.name not in SCORES:
            return name
        return f"mean {name}" if self.positive is None else f'{name} of "{classes[self.positive]}"'

    def figure(self, loss: float) -> float:
        """Turns a mean loss into the metric as it is usually given."""
        return round(1 - loss, 12) if self.name in SCORES else loss

    def losses(self, y: np.ndarray, answers: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Gives each row a loss. Their mean is the metric's loss, and their spread gives its standard error."""
        if self.name == "error":
            return (answers != y).astype(float)
        if self.name == "balanced_error":
            counts = np.bincount(y)
            return _about_the_mean((answers != y).astype(float), y, 1 / np.count_nonzero(counts))
        positives = np.unique(y).tolist() if self.positive is None else [self.positive]
        if self.name == "auc":
            return np.mean([_auc_losses(y == k, lead(scores, k)) for k in positives], axis=0)
        losses_of = _f1_losses if self.name == "f1" else _recall_losses
        return np.mean([losses_of(y == k, answers == k) for k in positives], axis=0)

    @property
    def thresholded(self) -> bool:
        by_itself = self.name == "balanced_error" or (self.name == "f1" and self.positive is not None)
        return by_itself or self.false_alarms is not None

    def offsets(self, scores: np.ndarray, y: np.ndarray, units: np.ndarray | None = None) -> np.ndarray:
        """Fits what to add to each class's score, so that the top score is the best answer under this metric."""
        offsets = np.zeros(scores.shape[1])
        if self.name == "balanced_error" and scores.shape[1] > 2:
            fitted = Calibration.fit(scores, y)
            counts = np.bincount(y, minlength=len(offsets))
            offsets = (fitted.offsets - np.log(np.maximum(counts, 1))) / fitted.gain
            offsets -= offsets.max()
            if self.false_alarms is None:
                return offsets
        if self.thresholded and self.positive is not None:
            offsets[self.positive] -= self._threshold(scores + offsets, y, self.positive, units)
        return offsets

    def cross_fitted(
        self, scores: np.ndarray, y: np.ndarray, score_unit: float | None = None, units: np.ndarray | None = None
    ) -> np.ndarray:
        """Gives each row the answer of a threshold that did not see it."""
        answers = scores.argmax(axis=1)
        for held in cross_folds(len(y), units) if self.thresholded and len(y) > 1 else ():
            offsets = self.offsets(scores[~held], y[~held], None if units is None else units[~held])
            answers[held] = with_offsets(scores[held], offsets, score_unit)
        return answers

    def allowed_alarms(self, scores: np.ndarray, y: np.ndarray, units: np.ndarray | None) -> float | None:
        """Gives the share of these other rows that may be called positive, if the rows to come are to keep the limit.

        It is None where these rows are too few to vouch for the limit.
        """
        others = y != self.positive
        if self.false_alarms is None or self.positive is None or not others.any():
            return 1.0
        leads = lead(scores[others], self.positive)
        # How much the false alarms bunch in a few units is seen where they just reach the limit.
        alarms = (leads > np.quantile(leads, 1 - self.false_alarms)).astype(float)
        rows = effective_rows(alarms, None if units is None else units[others], most=len(leads))
        return safe_share(self.false_alarms, rows)

    def raised_to_the_limit(self, scores: np.ndarray, y: np.ndarray, units: np.ndarray | None) -> np.ndarray:
        """Gives the offsets that raise a threshold just so far that these rows keep the limit on false alarms."""
        offsets = np.zeros(scores.shape[1])
        others = y != self.positive
        if self.positive is None or not others.any():
            return offsets
        leads = lead(scores, self.positive)
        allowed = int((self.allowed_alarms(scores, y, units) or 0) * others.sum() + SUMMED_FROM)
        if (leads[others] >= 0).sum() > allowed:
            first_too_many = np.sort(leads[others])[-allowed - 1]
            higher = leads[leads > first_too_many]
            above = higher.min() if len(higher) else first_too_many + (np.ptp(leads) or 1)
            offsets[self.positive] = -(first_too_many + above) / 2
        return offsets

    def _threshold(self, scores: np.ndarray, y: np.ndarray, positive: int, units: np.ndarray | None) -> float:
        """Lies half way between two leads that occur. The positive class answers where it leads by more."""
        leads, place = np.unique(lead(scores, positive), return_inverse=True)
        if leads[0] < ABSENT / 2 or not (wanted := y == positive).any() or wanted.all():
            return 0.0

        def above(values: np.ndarray) -> np.ndarray:
            """Sums the values over the rows above each threshold, from below all leads to above them all."""
            return np.append(np.bincount(place, values)[::-1].cumsum()[::-1], 0)

        found = above(wanted)
        false = above(~wanted)
        if self.name == "f1":
            loss = -2 * found / (found + false + wanted.sum())
        elif self.name in ("recall", "auc"):
            loss = -found
        else:
            otherwise = np.where(np.arange(scores.shape[1]) == positive, -np.inf, scores).argmax(axis=1)
            weights = 1 / np.bincount(y)[y] if self.name == "balanced_error" else 1
            loss = above(weights * ((otherwise == y).astype(float) - wanted))
        allowed = (self.allowed_alarms(scores, y, units) or 0) * false[0]
        loss = np.where(false <= allowed + SUMMED_FROM, loss, np.inf)
        best = np.flatnonzero(loss <= loss.min() + SUMMED_FROM)
        spare = np.ptp(leads) or 1.0
        ends = np.concatenate([[leads[0] - spare], leads, [leads[-1] + spare]])
        widest = best[np.diff(ends)[best].argmax()]  # of thresholds that find as many, the safest on either side
        cut = widest if self.name in ("recall", "auc") else best[len(best) // 2]
        return float(ends[cut] + ends[cut + 1]) / 2


def lead(scores: np.ndarray, k: int) -> np.ndarray:
    """Gives how far this class's score is above the best of the others."""
    return scores[:, k].astype(np.float64) - np.delete(scores, k, axis=1).max(axis=1)


def _spelled(positive: Any, classes: Sequence[str]) -> str:
    """Python's True is the class true."""
    return str(positive).lower() if isinstance(positive, bool) and str(positive) not in classes else str(positive)


def _about_the_mean(values: np.ndarray, strata: np.ndarray, weight: float) -> np.ndarray:
    """Gives `weight` times the sum of the strata's means, plus each row's influence on that figure."""
    counts = np.maximum(np.bincount(strata), 1)
    means = np.bincount(strata, values) / counts
    return weight * (means.sum() + (values - means[strata]) * len(values) / counts[strata])


def _recall_losses(wanted: np.ndarray, called: np.ndarray) -> np.ndarray:
    return _about_the_mean((wanted & ~called).astype(float), wanted.astype(int), 1)


def _f1_losses(wanted: np.ndarray, called: np.ndarray) -> np.ndarray:
    """Shares 1 − F1 out among the rows. It is the mistakes over the positives and the calls together."""
    wrong = (wanted != called).astype(float)
    counted = wanted.astype(float) + called
    loss = wrong.sum() / counted.sum() if counted.any() else 1.0
    return loss + (wrong - loss * counted) * len(wrong) / max(counted.sum(), 1)


def _auc_losses(wanted: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Scores each row by the share of the other side that it is ranked wrongly against, as in DeLong's test."""
    if wanted.all() or not wanted.any():
        return np.full(len(leads), 0.5)

    def share_below(others: np.ndarray) -> np.ndarray:
        ranked = np.sort(others)
        return (np.searchsorted(ranked, leads, "left") + np.searchsorted(ranked, leads, "right")) / 2 / len(ranked)

    wrong = np.where(wanted, 1 - share_below(leads[~wanted]), share_below(leads[wanted]))
    return _about_the_mean(wrong, wanted.astype(int), 1) - wrong[wanted].mean()
