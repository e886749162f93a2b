"""Chaining learners, and the filling, encoding and scaling that come first on a table."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from ecc.data.core import Schema
from ecc.errors import NotApplicable, require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.foreign import as_learner
from ecc.stages import Chain, Encode, Scale, Stage


@dataclass(frozen=True, init=False)
class Pipeline:
    """Features, then a classifier: `Pipeline(PCA(32), QDC())`."""

    steps: tuple[Learner, ...]

    def __init__(self, *steps: Any) -> None:
        require(steps, "A Pipeline needs at least a classifier.")
        object.__setattr__(self, "steps", (*steps[:-1], as_learner(steps[-1])))
        require_plain(self.inner, "features")

    @property
    def inner(self) -> Learner:
        return self.steps[-1]

    def fit(self, train: Rows, context: Context) -> Stage:
        stages, printed = [], []
        for step in self.steps[:-1]:
            stages.append(step.fit(train, context))
            printed.append(context.facts.pop("flops_paper", None))
            train = _advance(train, context, stages[-1], (repr(step), context.seed))
        stages.append(self.inner.fit(train, context))
        printed.append(context.facts.pop("flops_paper", None))
        if None not in printed:
            context.note(flops_paper=sum(printed))  # type: ignore[arg-type]
        return Chain(stages)

    def label(self) -> str:
        return " + ".join(map(naming.label, self.steps))

    def settings(self) -> dict[str, Any]:
        return {**(naming.settings(self.steps[0], "features") if self.steps[1:] else {}), **naming.settings(self.inner)}


def reads_raw(learner: Any) -> bool:
    """Whether it takes rows as the file has them, because it builds on whole classifiers or prepares rows itself."""
    return getattr(learner, "raw", False)


def require_plain(learner: Learner, setting: str) -> None:
    if reads_raw(learner):
        raise NotApplicable(f"{setting} cannot go before {naming.family(learner)}. Give it to its members instead.")


def fit_raw(learner: Learner, train: Rows, context: Context) -> Stage:
    """Fits on raw rows, and gives stages that take raw rows."""
    if reads_raw(learner) or not context.schema.columns:
        return learner.fit(train, context)
    stage = context.shared(train, "preparation", lambda: preparation(train, context.schema))
    return Chain([stage, learner.fit(_advance(train, context, stage, "prepared"), context)])


def preparation(train: Rows, schema: Schema) -> Chain:
    """Fills blanks with medians, gives each category an indicator, and standardises the numbers."""
    x = train.x[: train.originals]
    plain, blank, coded, codes = list[int](), list[int](), list[int](), list[float]()
    for i, column in enumerate(schema.columns):
        if column.categories is None:
            (blank if column.blanks else plain).append(i)
            continue
        # A category met once says nothing about other rows, and an identifier would give one for every row.
        values, counts = x[:, i][x[:, i] >= 0].unique(return_counts=True)
        common = values[counts > (1 if len(values) > 20 else 0)].tolist()
        coded += [i] * len(common)
        codes += common
    numbers = len(plain) + len(blank)
    require(numbers + len(coded), "No column is left to learn from: every value of every column is different.")

    stages: list[Stage] = []
    if len(plain) < len(schema.columns):
        plain_at, blank_at, coded_at = (
            torch.tensor(i, dtype=torch.int64, device=x.device) for i in (plain, blank, coded)
        )
        fill = x[:, blank_at].nanmedian(dim=0).values.nan_to_num() if blank else x.new_zeros(0)
        stages.append(Encode(plain_at, blank_at, fill, coded_at, torch.tensor(codes, device=x.device)))
        x = stages[0].map(x)
    if schema.scale and numbers:
        deviation, mean = (torch.cat(part) for part in zip(*map(_moments, x.split(64, dim=1))))
        deviation[numbers:], mean[numbers:] = 1, 0
        deviation = torch.where(deviation > 0, deviation, 1)
        stages.append(Scale(1 / deviation, -mean / deviation))
    return Chain(stages)


def _moments(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.std_mean(x.double(), dim=0, correction=0)


def _advance(train: Rows, context: Context, stage: Stage, step: Any) -> Rows:
    if isinstance(stage, Chain) and not stage.stages:
        return train
    context.val = context.val.through(stage, step) if len(context.val) else replace(context.val)
    return context.shared(train, step, lambda: train.through(stage, step))
