"""A cost or reject rule in whole numbers, as an integer model's C works it out."""

import math
from dataclasses import dataclass

import numpy as np

from ecc.scores.calibration import ABSENT, Calibration
from ecc.scores.rule import REJECT, Rule, with_offsets

FRACTION = 6  # bits after the point of a base-2 logarithm, which makes probabilities right to about 1%
POWERS = np.round(2.0 ** (30 - np.arange(2**FRACTION) / 2**FRACTION)).astype(np.int64)
MOST_GAP = 2**23  # between two scores
PER_NAT = 2**FRACTION / math.log(2)
MOST_HALVINGS = 31  # leave nothing of a 32-bit weight


@dataclass(frozen=True)
class IntegerRule:
    """A class's logarithm is its offset less (gap * multiplier >> shift), for its gap to the top, up to `reach`."""

    reach: int
    multiplier: int
    shift: int
    offsets: np.ndarray
    costs: np.ndarray  # true class × answer
    reject: int | None

    @classmethod
    def of(cls, rule: Rule, calibration: Calibration, unit: float) -> "IntegerRule":
        """Rounds a rule to whole numbers. `unit` is what 1 in the integer scores is worth."""
        offsets = np.round((np.array(calibration.offsets) - max(calibration.offsets)) * PER_NAT).clip(min=-(2**20))
        slope = min(max(calibration.gain * unit * PER_NAT, 1e-12), 2**29)
        reach = min(MOST_GAP, math.ceil(((31 << FRACTION) - offsets.min()) / slope))
        shift = min(30, int(math.log2(2**30 / (reach * slope))))
        # Probabilities take 30 bits, and costs as many as their sums leave of 63.
        costs = np.array(rule.costs)
        largest = min(2**31 - 1, 2**33 // len(offsets) - 1)
        scale = largest / (max(costs.max(), rule.reject_cost or 0) or 1)
        reject = None if rule.reject_cost is None else round(rule.reject_cost * scale)
        costs = np.round(costs * scale).astype(np.int64)
        return cls(reach, round(slope * 2**shift), shift, offsets.astype(np.int64), costs, reject)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        gaps = np.minimum(scores.max(axis=1, keepdims=True) - scores, self.reach)
        logarithms = self.offsets - (gaps * self.multiplier >> self.shift)
        gaps = logarithms.max(axis=1, keepdims=True) - logarithms
        weights = POWERS[gaps & (2**FRACTION - 1)] >> np.minimum(gaps >> FRACTION, MOST_HALVINGS)
        expected = weights @ self.costs
        if self.reject is None:
            return expected.argmin(axis=1)
        return np.where(expected.min(axis=1) > self.reject * weights.sum(axis=1), REJECT, expected.argmin(axis=1))


def whole_scores(scores: np.ndarray, unit: float) -> np.ndarray:
    """Recovers the integers behind an integer model's float scores."""
    return np.round(scores.astype(np.float64) / unit).astype(np.int64)


def ruled(rule: Rule, calibration: Calibration, scores: np.ndarray, unit: float | None) -> np.ndarray:
    """Gives the rule's answers as the exported model does. `unit` is None for a float model."""
    if rule.offsets:
        return with_offsets(scores, rule.offsets, unit)
    if unit is None:
        return rule.decide(calibration(scores))
    present = np.flatnonzero((scores > ABSENT / 2).any(axis=0))
    narrowed = Calibration(calibration.gain, tuple(calibration.offsets[k] for k in present))
    answers = IntegerRule.of(rule.among(present), narrowed, unit).decide(whole_scores(scores[:, present], unit))
    return np.where(answers == REJECT, REJECT, present[answers])
