"""Chaining learners: preprocessing, features, and then a classifier."""

from dataclasses import dataclass, replace
from typing import Any

from ecc.errors import NotApplicable, require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.preprocessing import for_trees, preprocessing
from ecc.learners.signals.dilated import Dilated
from ecc.learners.signals.front_ends import WindowStatistics
from ecc.learners.traits import traits_of
from ecc.learners.trees.learners import RandomForest, Tree
from ecc.learners.users.estimator import Estimator
from ecc.learners.users.file import File
from ecc.learners.users.module import Module
from ecc.learners.users.wrapping import as_learner
from ecc.stages import Chain, Stage


@dataclass(frozen=True, init=False)
class Pipeline(naming.Named):
    """Fits features and then a classifier, as in `Pipeline(PCA(32), QDC())`."""

    steps: tuple[Learner, ...]

    def __init__(self, *steps: Any) -> None:
        require(steps, "A Pipeline needs at least a classifier.")
        object.__setattr__(self, "steps", (*steps[:-1], as_learner(steps[-1])))
        require_plain(self.steps[-1], "features")

    def family(self) -> str:
        return naming.family(self.steps[-1])

    def fit(self, train: Rows, context: Context) -> Stage:
        stages = []
        paper_flops = []
        for step in (part for features in self.steps[:-1] for part in _parts(features)):
            stages.append(step.fit(train, context))
            paper_flops.append(context.facts.pop("flops_paper", None))
            train = _advance(train, context, stages[-1], (naming.cache_key(step), context.seed))
        stages.append(self.steps[-1].fit(train, context))
        paper_flops.append(context.facts.pop("flops_paper", None))
        if None not in paper_flops:
            context.note(flops_paper=sum(paper_flops))  # type: ignore[arg-type]
        return Chain(stages)

    def label(self) -> str:
        return " + ".join(map(naming.label, self.steps))

    def settings(self) -> dict[str, Any]:
        return {
            **(naming.settings(self.steps[0], "features") if self.steps[1:] else {}),
            **naming.settings(self.steps[-1]),
        }


def _parts(step: Learner) -> tuple[Learner, ...]:
    return step.parts() if isinstance(step, WindowStatistics | Dilated) else (step,)


def require_plain(learner: Learner, setting: str) -> None:
    """Refuses to put `setting` in front of a learner that takes raw rows."""
    if traits_of(learner).raw:
        takes_the_data = isinstance(learner, Estimator | File)
        remedy = "It takes the data's own columns" if takes_the_data else "Give it to its members instead"
        raise NotApplicable(f"{setting} cannot go before {naming.family(learner)}. {remedy}.")


def fit_raw(learner: Learner, train: Rows, context: Context) -> Stage:
    """Fits on raw rows, and gives stages that take raw rows."""
    if context.schema.normal is not None:
        _require_one_class(learner)
    if isinstance(learner, Estimator) and learner.prefers_raw(context.schema):
        learner = replace(learner, raw=True)
    if traits_of(learner).raw or not context.schema.columns:
        return learner.fit(train, context)
    if traits_of(learner).unencoded:
        return learner.fit(replace(train, columns=context.schema.columns), context)
    prepare = for_trees if isinstance(learner, Tree | RandomForest) else preprocessing
    scale = context.schema.scale and not (isinstance(learner, Estimator) and learner.ignores_scale())
    schema = replace(context.schema, scale=scale)
    stage = context.shared(train, (prepare.__name__, scale), lambda: prepare(train, schema))
    prepared = _advance(train, context, stage, ("prepared", prepare.__name__, scale))
    return Chain([stage, learner.fit(prepared, context)])


def _require_one_class(learner: Learner) -> None:
    """Refuses a family of classifiers, or a user's model, that would have only normal rows to learn from."""
    classifier = learner.steps[-1] if isinstance(learner, Pipeline) else learner
    traits = traits_of(classifier)
    if (traits.space or isinstance(classifier, Estimator | Module)) and not traits.one_class:
        raise NotApplicable(
            f"{naming.family(classifier)} learns from two classes or more, and data.normal leaves it one. "
            "Use model=mixture, kmeans, pca_residual or isolation_forest."
        )


def _advance(train: Rows, context: Context, stage: Stage, step: Any) -> Rows:
    """Gives the training rows after `stage`, and moves the context's validation rows through it too."""
    if isinstance(stage, Chain) and not stage.stages:
        return train
    context.val = context.val.through(stage, step) if len(context.val) else replace(context.val)
    return context.shared(train, step, lambda: train.through(stage, step))
