"""Training any learner on only some of the rows."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ecc.errors import NotApplicable, require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.pipeline import fit_raw
from ecc.learners.traits import Traits, traits_of
from ecc.stages import Stage

FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Sampled(naming.Named):
    """`learner`, trained on about so many `rows`. Each class keeps its share. A larger sample holds a smaller."""

    traits = Traits(raw=True)
    learner: Learner
    rows: int

    def __post_init__(self) -> None:
        require(isinstance(self.rows, int) and self.rows > 0, f"rows={self.rows} must be a whole number, 1 or more.")
        require(not traits_of(self.learner).cross_fits, "Only the members of a cascade or an ensemble can be sampled.")

    def family(self) -> str:
        return naming.family(self.learner)

    def fit(self, train: Rows, context: Context) -> Stage:
        if context.schema.background is not None:
            raise NotApplicable("A detector trains on recordings, and not on a sample of rows. Use data.per_class.")
        if self.rows < len(train):
            context.trained_on = self._drawn(train.y.cpu(), train.classes, context.generator(6))
            drawn = context.trained_on.to(train.x.device)
            train = replace(train, x=train.x[drawn], y=train.y[drawn], key=(train.key, self.rows, context.seed))
        return fit_raw(self.learner, train, context)

    def _drawn(self, y: Tensor, classes: int, generator: torch.Generator) -> Tensor:
        order = torch.randperm(len(y), generator=generator)
        members = (order[y[order] == k] for k in range(classes))
        share = self.rows / len(y)
        return torch.cat([rows[: max(round(share * len(rows)), FEWEST_OF_A_CLASS)] for rows in members]).sort().values

    def label(self) -> str:
        return f"{naming.label(self.learner)} rows={self.rows}"

    def settings(self) -> dict[str, Any]:
        return {**naming.settings(self.learner), "rows": self.rows}
