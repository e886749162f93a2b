"""A user's torch module as a learner."""

import copy
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import nn

from ecc.cost import dispatch
from ecc.data.core import digest
from ecc.errors import EccError
from ecc.learners import naming
from ecc.learners.base import Context, Rows
from ecc.learners.convert.checking import Unconvertible, checked
from ecc.learners.convert.fingerprint import code_digest, parameters_of
from ecc.learners.convert.from_torch import module_stages
from ecc.learners.descent import Descent, seeded
from ecc.stages import Stage
from ecc.stages.foreign import Foreign


@dataclass(frozen=True, repr=False)
class Module(Descent, naming.Named):
    """A torch module that maps a batch of rows, or of images, to one logit a class.

    A copy is trained, from weights drawn afresh with the run's seed. With `trained`, it is measured as it is.
    """

    module: Any
    trained: bool = False

    def family(self) -> str:
        return type(self.module).__name__

    def identity(self) -> Any:
        kinds = dict.fromkeys(type(part) for part in self.module.modules())
        plain = [
            parameters_of({key: value for key, value in vars(part).items() if key[0] != "_" and key != "training"})
            for part in self.module.modules()
        ]
        state = [
            t.detach().cpu().double().numpy() if self.trained else list(t.shape)
            for t in self.module.state_dict().values()
        ]
        own = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if f.name != "module" and getattr(self, f.name) != f.default
        }
        return {
            "": "module",
            "module": digest(repr(self.module), [*map(code_digest, kinds)], plain, *state),
            **naming.identity(own),
        }

    def label(self) -> str:
        own = self.identity()
        return " ".join([self.family(), own.pop("module")[:6], *(f"{k}={naming.text(v)}" for k, v in own.items() if k)])

    def settings(self) -> dict[str, Any]:
        return {"model": self.family()}

    def __repr__(self) -> str:
        return f"Module({self.label()})"

    def fit(self, train: Rows, context: Context) -> Stage:
        module = copy.deepcopy(self.module).float()
        if not self.trained:
            with seeded(context.seed, torch.device("cpu")):
                for part in module.cpu().modules():
                    getattr(part, "reset_parameters", lambda: None)()
        shape = _input_shape(module.to(train.x.device).eval(), train)
        whole = nn.Sequential(nn.Unflatten(1, shape), module)
        if not self.trained:
            self.descend(whole, train, context)
        try:
            return checked(module_stages(module, shape), whole, train)
        except Unconvertible as error:
            reason = f"{self.family()} {error}, so only its scores are stored."
        unknown = set().union(*(dispatch.count(whole, row)[1] for row in train.sample(200).split(1)))
        if unknown:
            reason += f" There is no counting rule for {', '.join(sorted(unknown))}."
        size = sum(t.numel() * t.element_size() for t in module.state_dict().values())
        return Foreign(whole.forward, reason, None if unknown else lambda row: dispatch.count(whole, row)[0], size)


def _input_shape(module: nn.Module, train: Rows) -> tuple[int, ...]:
    failure = ""
    for shape in filter(None, [train.image_shape, (train.features,)]):
        try:
            found = tuple(module(train.x[:2].view(2, *shape)).shape)
        except (RuntimeError, ValueError, IndexError) as error:
            failure = failure or f"fails on a batch of shape {(2, *shape)}: {error}"
            continue
        if found == (2, train.classes):
            return shape
        failure = failure or f"gives shape {found} for 2 rows, not a score for each of {train.classes} classes"
    raise EccError(f"{type(module).__name__} {failure}.")
