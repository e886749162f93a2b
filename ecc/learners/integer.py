"""The learner behind `arithmetic=int`, which trains a model and then turns it into integers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.data.normal import NORMAL
from ecc.errors import NotApplicable, one_of, require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.combining.learners import Cascade, Ensemble, Quantised
from ecc.learners.pipeline import fit_raw
from ecc.learners.traits import Traits, traits_of
from ecc.learners.users.file import File
from ecc.learners.users.wrapping import as_learner
from ecc.lowering.conversion import integer_model
from ecc.lowering.inputs import quantiser
from ecc.lowering.tree_inputs import for_trees
from ecc.stages import Chain, Stage
from ecc.stages.base import DISTANCES
from ecc.stages.fold import fold
from ecc.stages.foreign import foreign_part
from ecc.stages.saving import on_host
from ecc.stages.signal.narrowing import only_read

BITS = (8, 4, 2)
MUCH_CHANGED = 0.05  # the share of changed labels at which the user is warned
# The sample of training rows that sets the integers' ranges.
FEWEST_SAMPLE_ROWS = 128
SAMPLE_ROWS = 2048
SAMPLE_VALUES = 2**24


@dataclass(frozen=True)
class Integer(naming.Named):
    """`learner`'s model with no floating point, and weights of `bits`. A network is trained with them rounded."""

    learner: Learner
    bits: int = 8

    def __post_init__(self) -> None:
        one_of("bits", self.bits, BITS)
        inner = self.learner.learner if isinstance(self.learner, Quantised | Integer) else as_learner(self.learner)
        if isinstance(inner, Cascade | Ensemble):  # so that they are chosen and tuned as what will run
            members = (
                member if isinstance(member, Integer) else Integer(member, self.bits) for member in inner.members
            )
            distinct = {naming.cache_key(member): member for member in members}
            inner = replace(inner, members=tuple(distinct.values()))
        object.__setattr__(self, "learner", inner)

    @property
    def traits(self) -> Traits:
        return Traits(revision=2, raw=True, cross_fits=traits_of(self.learner).cross_fits)

    def family(self) -> str:
        return naming.family(self.learner)

    def fit(self, train: Rows, context: Context) -> Stage:
        context.weight_bits = self.bits
        held_out = context.val  # as raw rows, which fitting replaces
        model = fit_raw(self.learner, train, context)
        if foreign := foreign_part(model):
            raise NotApplicable(f"arithmetic=int cannot be done: {foreign.reason}")
        if isinstance(self.learner, File) and self.learner.network.is_integer:
            require(self.bits == 8, f"{self.learner.label()} keeps its own 8 bits, so it cannot have bits={self.bits}.")
            return model
        # Folding would move weights off the levels that they were trained on.
        model = Chain(only_read(Chain([model]).stages)) if "steps" in context.facts else fold(model)
        affordable_rows = SAMPLE_VALUES // max(model.width, train.features)
        x = train.sample(min(SAMPLE_ROWS, max(FEWEST_SAMPLE_ROWS, affordable_rows))).cpu()
        if context.schema.normal is not None:  # new normal rows lie further out than those that were fitted
            x = torch.cat([x, held_out.x[held_out.y == NORMAL][: len(x)].cpu()])
        host = on_host(model)
        # A copy, since the model that holds it may be moved to another device.
        even = on_host(context.shared(train, "quantiser", lambda: quantiser(train.x, context.schema)))
        inputs = for_trees(host, even, _of_every_class(train)) if context.schema.columns else even
        integer = integer_model(host, inputs, even, x, self.bits)
        changed = float((integer.map(x).argmax(dim=1) != host.map(x).argmax(dim=1)).float().mean())
        if changed > MUCH_CHANGED:
            context.warn(f"Rounding to integers, with bits={self.bits}, changes {changed:.0%} of this model's labels.")
        context.facts = {key: value for key, value in context.facts.items() if not key.startswith("flops_paper")}
        if context.cross_fitted is not None:
            scores, flops = context.cross_fitted
            context.cross_fitted = scores, flops + _flops(integer, x) - _flops(host, x)
        return integer

    def label(self) -> str:
        return f"{naming.label(self.learner)} int{self.bits}"

    def settings(self) -> dict[str, Any]:
        return {**naming.settings(self.learner), "arithmetic": "int", "bits": self.bits}


def _of_every_class(train: Rows) -> Tensor:
    """Gives a sample with as many rows of a rare class, which may lie far out in a column, as of a common one."""
    y = train.y.cpu()
    per_class = math.ceil(min(2 * SAMPLE_ROWS, SAMPLE_VALUES // train.features) / train.classes)
    members = [(y == k).nonzero()[:, 0] for k in range(train.classes)]
    rows = torch.cat([places[:: len(places) // per_class + 1] for places in members])
    return train.x[rows.to(train.x.device)].cpu()


def _flops(model: Stage, x: Tensor) -> float:
    return Ops(*model.map_measured(x)[1].mean(dim=0)[:DISTANCES].tolist()).flops
