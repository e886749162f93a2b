"""What a model must beat: giving the same answer to every row."""

from dataclasses import dataclass, replace

import numpy as np

from ecc.analysis.answers import Answers
from ecc.analysis.points import Point
from ecc.analysis.statistics import Paired, paired
from ecc.scores.rule import Rule


@dataclass(frozen=True)
class Baseline:
    """Always answering the commonest class. Under a rule, models face the constant answer that costs least."""

    name: str  # of the commonest class
    error_val: float | None
    error_test: float
    answer: int

    @classmethod
    def of(cls, point: Point, rule: Rule | None) -> "Baseline":
        run = point.runs[0]
        counts = np.array(run.result["calibration"]["counts"])  # of the validation rows, or else the training rows
        answer = commonest = int(counts.argmax())
        if rule is not None:
            answer = int(rule.decide(np.array([rule.priors or counts / counts.sum()]))[0])
        error_val = float((run.scored("val").y != commonest).mean()) if run.n_val else None
        error_test = float((run.scored("test").y != commonest).mean())
        return cls(run.result["data"]["classes"][commonest], error_val, error_test, answer)

    def losses(self, answers: Answers) -> np.ndarray:
        """Of the constant answer, on the rows that a model gave these `answers` to."""
        constant = np.full((1, len(answers.y)), self.answer)
        ties = tuple(np.zeros_like(own) for own in answers.scores[:1])
        return replace(answers, plain=constant, given=constant, scores=ties).losses()

    def gap(self, answers: Answers) -> Paired:
        """A model's loss minus that of the constant answer, row by row."""
        return paired(answers.losses(), self.losses(answers))
