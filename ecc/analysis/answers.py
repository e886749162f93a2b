"""What a point answers on held-out rows, and what those answers cost."""

from dataclasses import dataclass, replace

import numpy as np

from ecc.analysis.points import Point
from ecc.runs.record import MODEL, Part, Run
from ecc.scores.calibration import Calibration, cross_folds
from ecc.scores.integer_rule import ruled
from ecc.scores.metrics import Metric
from ecc.scores.rule import REJECT, Rule, with_offsets


@dataclass(frozen=True)
class Answers:
    y: np.ndarray
    plain: np.ndarray  # seeds × rows: the class with the top score
    given: np.ndarray  # the same under the rule
    rule: Rule | None
    metric: Metric | None = None
    scores: tuple[np.ndarray, ...] = ()  # each seed's, which a metric may rank the rows by

    @classmethod
    def of(cls, point: Point, part: Part, rule: Rule | None, metric: Metric | None = None) -> "Answers":
        plain, given, scores = [], [], []
        for run in point.runs:
            rows, unit = run.scored(part), run.result.get("score_unit")
            plain.append(rows.predicted)
            scores += [rows.scores] * bool(metric)
            if metric and (part == point.part or not metric.thresholded):
                given.append(metric.cross_fitted(rows.scores, rows.y, unit))
            elif metric:
                given.append(with_offsets(rows.scores, threshold_rule(run, metric).offsets or (), unit))
            elif rule is None:
                given.append(plain[-1])
            elif part == "test":
                given.append(ruled(rule, run.calibration(rule), rows.scores, unit))
            else:
                given.append(_cross_fitted(rows.scores, rows.y, rule, unit))
        return cls(rows.y, np.stack(plain), np.stack(given), rule, metric, tuple(scores))

    def losses(self, plain: bool = False) -> np.ndarray:
        """Each row's loss, averaged over seeds: the metric's, its cost under a rule, or whether it is wrong."""
        answers = self.plain if plain else self.given
        if self.metric:
            return np.mean([self.metric.losses(self.y, *own) for own in zip(answers, self.scores)], axis=0)
        if self.rule is None:
            return (answers != self.y).mean(axis=0)
        return np.mean([self.rule.losses(self.y, own) for own in answers], axis=0)

    def false_alarms(self) -> float | None:
        shares = [self.metric.alarms(self.y, own) for own in self.given] if self.metric else [None]
        return None if None in shares else float(np.mean(np.array(shares)))

    def rejected(self) -> float:
        return float(((self.given == REJECT).mean(axis=0) * (self.rule.weights(self.y) if self.rule else 1)).mean())

    def confusion(self, seed: int, classes: int) -> np.ndarray:
        """True class × answer for the seed at this place, with a last column for rejections."""
        counts = np.zeros((classes, classes + 1), dtype=int)
        np.add.at(counts, (self.y, self.given[seed]), 1)
        return counts


def threshold_rule(run: Run, metric: Metric) -> Rule:
    """Fitted on all the rows that choose. It is what is shipped, and what the test rows are answered with."""
    rows = run.scored("val" if run.n_val else "test")
    plain = Rule.of(run.result["data"]["classes"], None, None, None, None)
    offsets = metric.offsets(rows.scores, rows.y)
    if rows.seen is not None and metric.false_alarms is not None:
        # The folds' models are not the shipped one, which may give many rows one score just above their threshold.
        offsets += np.minimum(replace(metric, name="recall").offsets(rows.seen + offsets, rows.y), 0)
    return replace(plain, offsets=tuple(offsets.tolist()), run=run.result["files"].get(MODEL))


def _cross_fitted(scores: np.ndarray, y: np.ndarray, rule: Rule, unit: float | None) -> np.ndarray:
    """No row's answer comes from a calibration that saw it."""
    answers = np.empty(len(y), dtype=np.int64)
    for held in cross_folds(len(y)):
        fitted = Calibration.fit(scores[~held], y[~held])
        shifted = rule.shifted(fitted, np.bincount(y[~held], minlength=scores.shape[1]))
        answers[held] = ruled(rule, shifted, scores[held], unit) if held.any() else []
    return answers
