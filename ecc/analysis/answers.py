"""What a point answers on held-out rows, and what those answers cost."""

from dataclasses import dataclass

import numpy as np

from ecc.analysis.points import Point
from ecc.runs.record import Part
from ecc.scores.calibration import Calibration, cross_folds
from ecc.scores.integer_rule import ruled
from ecc.scores.rule import REJECT, Rule


@dataclass(frozen=True)
class Answers:
    y: np.ndarray
    plain: np.ndarray  # seeds × rows: the class with the top score
    given: np.ndarray  # the same under the rule
    rule: Rule | None

    @classmethod
    def of(cls, point: Point, part: Part, rule: Rule | None) -> "Answers":
        plain, given = [], []
        for run in point.runs:
            rows, unit = run.scored(part), run.result.get("score_unit")
            plain.append(rows.predicted)
            if rule is None:
                given.append(plain[-1])
            elif part == "test":
                given.append(ruled(rule, run.calibration(rule), rows.scores, unit))
            else:
                given.append(_cross_fitted(rows.scores, rows.y, rule, unit))
        return cls(rows.y, np.stack(plain), np.stack(given), rule)

    def losses(self, plain: bool = False) -> np.ndarray:
        """Each row's loss, averaged over seeds: its cost under a rule, and otherwise whether it is wrong."""
        answers = self.plain if plain else self.given
        if self.rule is None:
            return (answers != self.y).mean(axis=0)
        return np.mean([self.rule.losses(self.y, own) for own in answers], axis=0)

    def rejected(self) -> float:
        return float(((self.given == REJECT).mean(axis=0) * (self.rule.weights(self.y) if self.rule else 1)).mean())

    def confusion(self, seed: int, classes: int) -> np.ndarray:
        """True class × answer for the seed at this place, with a last column for rejections."""
        counts = np.zeros((classes, classes + 1), dtype=int)
        np.add.at(counts, (self.y, self.given[seed]), 1)
        return counts


def _cross_fitted(scores: np.ndarray, y: np.ndarray, rule: Rule, unit: float | None) -> np.ndarray:
    """No row's answer comes from a calibration that saw it."""
    answers = np.empty(len(y), dtype=np.int64)
    for held in cross_folds(len(y)):
        fitted = Calibration.fit(scores[~held], y[~held])
        shifted = rule.shifted(fitted, np.bincount(y[~held], minlength=scores.shape[1]))
        answers[held] = ruled(rule, shifted, scores[held], unit) if held.any() else []
    return answers
