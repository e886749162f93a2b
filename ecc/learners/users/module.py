"""A user's torch module as a learner."""

import copy
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from ecc.convert.checking import Unconvertible, checked
from ecc.convert.fingerprint.code import code_digest
from ecc.convert.fingerprint.values import fingerprint
from ecc.convert.from_torch import module_stages
from ecc.cost import dispatch
from ecc.cost.ops import UNKNOWN, Ops
from ecc.data.core import digest
from ecc.errors import EccError, listing, require, warn
from ecc.learners import naming
from ecc.learners.base import Context, Rows
from ecc.learners.descent import Descent
from ecc.learners.traits import Traits
from ecc.learners.users import weights
from ecc.learners.users.pixels import check_pixel_range
from ecc.stages import Stage
from ecc.stages.foreign import Foreign

TRACED_ROWS = 32  # on which a module is run, to find the operators that it uses
_EVERY_MODULES_ATTRIBUTES = frozenset(vars(nn.Module()))


@dataclass(frozen=True, repr=False)
class Module(Descent, naming.Named):
    """A torch module that maps a batch of rows, or of images, to one logit a class.

    A copy is trained, from weights drawn afresh with the run's seed. With `trained`, it is measured as it is.
    With `raw`, it gets a table's own numbers, before our filling, encoding and scaling.
    """

    traits = Traits(revision=4)
    module: Any
    trained: bool = False
    raw: bool | None = None  # None is False, with a warning where a trained module gets altered rows

    def __post_init__(self) -> None:
        super().__post_init__()
        require(isinstance(self.module, nn.Module), f"Module takes a torch.nn.Module, which {self.module!r} is not.")
        lazy = any(map(nn.parameter.is_lazy, weights.tensors_of(self.module).values()))
        require(not lazy, f"{self.family()} has lazy layers, whose sizes are not known. Call it on one batch first.")
        if not self.trained and weights.looks_trained(self.module):
            warn(
                f"This {self.family()} has weights that were trained or set by hand, but ecc draws them afresh and "
                "trains a copy. To measure it as it is, use Module(net, trained=True). To keep an initialisation, "
                "put it in a reset_parameters method."
            )

    def family(self) -> str:
        return type(self.module).__name__

    def identity(self) -> Any:
        return {"": "module", "module": _module_digest(self.module, self.trained), **self._changed_settings()}

    def label(self) -> str:
        changed = [f"{name}={naming.text(setting)}" for name, setting in self._changed_settings().items()]
        return " ".join([self.family(), _module_digest(self.module, self.trained)[:6], *changed])

    def _changed_settings(self) -> dict[str, Any]:
        defaults = {field.name: field.default for field in fields(self) if field.name != "module"}
        changed = {name: getattr(self, name) for name in defaults if getattr(self, name) != defaults[name]}
        return naming.identity(changed)

    def settings(self) -> dict[str, Any]:
        return {"model": self.family()}

    def __repr__(self) -> str:
        return f"Module({self.label()})"

    def fit(self, train: Rows, context: Context) -> Stage:
        self._check_columns(context)
        module = copy.deepcopy(self.module).float() if self.trained else weights.redrawn(self.module, context.seed)
        shape = _input_shape(module.to(train.x.device).eval(), train)
        whole = nn.Sequential(nn.Unflatten(1, shape), module)
        if self.trained:
            check_pixel_range(self.family(), whole, train, context)
        else:
            for name in weights.fixed_parameters(module):
                # `descend` asks for every gradient, and leaves alone a parameter that then has none.
                module.get_parameter(name).requires_grad_().register_post_accumulate_grad_hook(_drop_gradient)
            self.descend(whole, train, context)
        try:
            return checked(module_stages(module, shape), whole, train.x)
        except Unconvertible as error:
            return _foreign(whole, train, f"{self.family()} {error}, so only its scores are stored.")

    def _check_columns(self, context: Context) -> None:
        schema = context.schema
        unfit = [f'"{column.name}"' for column in schema.columns if column.categories is not None or column.blanks]
        require(
            not (self.raw and unfit),
            f"With raw=True, {self.family()} gets the table's own numbers, but there are categories or blanks in "
            f"{listing(unfit)}. Encode and fill those as you did for its training.",
        )
        if self.trained and self.raw is None and schema.columns and (schema.scale or unfit):
            context.warn(
                f"{self.family()} gets the rows after ecc has filled, encoded and scaled them. If it was trained on "
                "the table's own values, use Module(net, trained=True, raw=True). Otherwise say raw=False.",
            )


def _drop_gradient(parameter: Tensor) -> None:
    parameter.grad = None


def _module_digest(module: nn.Module, trained: bool) -> str:
    """Digests a module's code, its attributes, and every value that the run's seed does not decide."""
    parts = list(module.modules())
    code = [code_digest(kind) for kind in dict.fromkeys(map(type, parts))]
    code += [part.code for part in parts if isinstance(part, torch.jit.ScriptModule | torch.fx.GraphModule)]
    attributes = [_attributes(part) for part in parts]
    return digest(repr(module), code, attributes, weights.ties(module), fingerprint(_tensors(module, trained)))


def _tensors(module: nn.Module, trained: bool) -> Any:
    """Returns what matters of a module's tensors. Of one that the seed draws, that is only its shape."""
    tensors = weights.tensors_of(module)
    if trained:
        return tensors | module.state_dict()
    shapes = [tuple(tensor.shape) for tensor in tensors.values()]
    return shapes, weights.not_redrawn(module), weights.fixed_parameters(module)


def _attributes(part: nn.Module) -> Any:
    """Describes a layer's settings and forward hooks."""
    attributes = {name: value for name, value in vars(part).items() if name not in _EVERY_MODULES_ATTRIBUTES}
    # What torch's own layers keep under an underscore only repeats their settings and parameters.
    if type(part).__module__.startswith("torch.") or isinstance(part, nn.RNNBase):
        attributes = {name: value for name, value in attributes.items() if not name.startswith("_")}
    hooks = [*part._forward_pre_hooks.values(), *part._forward_hooks.values()]  # torch has no public list of them
    return fingerprint([attributes, hooks])


def _foreign(module: nn.Module, train: Rows, reason: str) -> Foreign:
    """Wraps a module that has no stages. Its operations are counted as it runs, if there is a rule for each."""
    on_cpu = copy.deepcopy(module).cpu()
    size = weights.stored_bytes(on_cpu)
    width = _values_held(on_cpu, train.x[:1].cpu())

    def count(row: Tensor) -> Ops:
        ops, unknown = dispatch.count(on_cpu, row)
        return UNKNOWN if unknown else ops

    rows = train.sample(TRACED_ROWS).cpu().split(1)
    uncounted = {operator for row in rows for operator in dispatch.count(on_cpu, row)[1]}
    if uncounted:
        reason = f"{reason} There is no counting rule for {listing(sorted(uncounted))}."
    return Foreign(module.forward, reason, None if uncounted else count, size, width)


def _values_held(module: nn.Module, row: Tensor) -> int:
    """Counts the values that a module's layers give for one row, which sizes the blocks that it scores."""
    outputs: list[Any] = []
    with register_module_forward_hook(lambda _, __, output: outputs.append(output)):
        module(row)
    return sum(output.numel() for output in outputs if isinstance(output, Tensor))


def _input_shape(module: nn.Module, train: Rows) -> tuple[int, ...]:
    """Returns the shape of an image or of a window if the module takes those, and otherwise that of a flat row."""
    failures = []
    for shape in filter(None, [train.image_shape, train.signal_shape, (train.features,)]):
        try:
            scores = module(train.x[:2].view(2, *shape))
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            failures.append(f"fails on a batch of shape {(2, *shape)}: {error}")
            continue
        if isinstance(scores, Tensor) and scores.shape == (2, train.classes):
            return shape
        given = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
        failures.append(f"gives {given} for 2 rows, not a score for each of {train.classes} classes")
    raise EccError(f"{type(module).__name__} {failures[0]}.")
