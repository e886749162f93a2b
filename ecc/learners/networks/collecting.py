"""Finding the small dense network inside a learner, with the rows that it would be trained on."""

from dataclasses import dataclass, field, replace

from ecc.learners.augment import Augmented
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.combining.learners import Quantised
from ecc.learners.integer import Integer
from ecc.learners.networks.learners import MLP, Logistic
from ecc.learners.networks.stack import Untrained
from ecc.learners.pipeline import Pipeline, fit_raw
from ecc.stages import Chain, Stage


def is_dense(learner: Learner) -> bool:
    """Tells whether the learner ends in an `MLP` or a `Logistic`. A subclass may train in another way."""
    if isinstance(learner, Augmented | Integer | Quantised):
        return is_dense(learner.learner)
    if isinstance(learner, Pipeline):
        return is_dense(learner.steps[-1])
    return type(learner) in (MLP, Logistic)


def collect_network(learner: Learner, train: Rows, context: Context) -> Untrained | None:
    """Fits all that comes before the learner's network, and returns the network if it can be trained in a stack."""
    if not is_dense(learner):
        return None
    if isinstance(learner, Integer):
        context.weight_bits = learner.bits
    if isinstance(learner, Integer | Quantised):  # they do the rest of their work after training
        return collect_network(learner.learner, train, context)
    collected: list[Untrained | None] = []
    fit_raw(_with_collector(learner, collected), train, context)
    return collected[0]


@dataclass(frozen=True)
class _Collector:
    """Takes a network's place behind features and augmentation, and so receives the rows that the network would."""

    learner: MLP | Logistic
    collected: list[Untrained | None] = field(repr=False)

    def fit(self, train: Rows, context: Context) -> Stage:
        self.collected.append(self.learner.for_stack(train, context))
        return Chain([])


def _with_collector(learner: Learner, collected: list[Untrained | None]) -> Learner:
    if isinstance(learner, Augmented):
        return replace(learner, learner=_with_collector(learner.learner, collected))
    if isinstance(learner, Pipeline):
        return Pipeline(*learner.steps[:-1], _with_collector(learner.steps[-1], collected))
    assert isinstance(learner, MLP | Logistic)
    return _Collector(learner, collected)
