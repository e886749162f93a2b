"""The stage, and chains of stages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from ecc.cost import Ops
from ecc.stages.hardware import blocks_of

# Columns of a tally: the fields of Ops, then the distances that k-AESA computed, which are in the others already.
MUL, ADD, CMP, FN, DISTANCES = range(5)
SHAREABLE = "weight", "bias"
# Fields with these names hold parameters even as int64, as they are in an integer model. Other int64 are indices.
WHOLE_PARAMETERS = {"bias", "codes", "fill", "gains", "norms", "offset", "threshold", "thresholds", "values"}

Noise = Callable[[Tensor], Tensor]  # adds made-up rounding errors to values


@dataclass(frozen=True)
class WindowGeometry:
    """How a convolution or a pooling slides over each plane, with a number for each axis: time, or down and across.

    The plane is first padded by so much `before` and `after`.
    """

    size: tuple[int, ...]
    stride: tuple[int, ...]
    before: tuple[int, ...] = (0,)
    after: tuple[int, ...] = (0,)

    @property
    def axes(self) -> int:
        return len(self.size)

    @property
    def is_padded(self) -> bool:
        return any(self.before + self.after)

    def places(self, sides: Sequence[int]) -> list[int]:
        """Counts along each axis the places that the window takes on a plane of these sides."""
        axes = zip(sides, self.size, self.stride, self.before, self.after)
        return [(before + side + after - size) // stride + 1 for side, size, stride, before, after in axes]


class Narrowed(NamedTuple):
    """A stage that was cut down, with the places of the `inputs` and the `outputs` that it still has."""

    stage: "Stage"
    inputs: Tensor
    outputs: Tensor


class Stage(nn.Module):
    """One step of a deployed classifier, which states its own cost, its output's shape and what it reads.

    A subclass hands all its constructor's arguments to this one, by name. They become attributes, and are
    what is saved: tensors, stages, lists of stages, and plain JSON values.

    Only `forward` and `ops` must be written. Every other default is safe: it may overstate a cost or forgo a saving.
    """

    treats_values_apart = False  # output i depends on input i alone
    only_copies_values = False  # it does no arithmetic of its own, so it rounds nothing
    fetches_on_demand = False  # as a model's first stage, it asks for a column only when it needs it
    is_front_end = False  # it turns a signal's raw window into features, which the members of an ensemble may share
    follows_time = False  # it makes use of the order of a signal's readings

    _fields: tuple[str, ...]

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        plain = vars(self)  # torch's way of setting an attribute is slow enough to show in a small fit
        plain["_fields"] = tuple(fields)
        for name, value in fields.items():
            if isinstance(value, Tensor) and value.is_floating_point():
                self.register_parameter(name, nn.Parameter(value.detach().float().contiguous(), requires_grad=False))
            elif isinstance(value, Tensor):
                self.register_buffer(name, (value if value.dtype == torch.int8 else value.long()).contiguous())
            elif isinstance(value, list) and value and isinstance(value[0], nn.Module):
                self.add_module(name, nn.ModuleList(value))
            elif isinstance(value, nn.Module):
                self.add_module(name, value)
            else:
                plain[name] = value

    # What it costs.

    def ops(self) -> Ops:
        """Counts the operations for one row. For a stage that branches, they are the most that any row could need."""
        raise NotImplementedError

    @property
    def branches(self) -> bool:
        """Tells whether the work depends on the row, so that it is measured and not traced."""
        return any(part.branches for part in self.parts())

    @property
    def width(self) -> int:
        """Estimates how many values one row occupies while this stage runs."""
        return max((part.width for part in self.parts()), default=1)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the outputs, and a tally of what each row cost."""
        return self(x), tally(self.ops(), x)

    def n_bytes(self) -> int:
        stored = sum(tensor.numel() * narrowest(tensor).itemsize for tensor in self._tensor_fields().values())
        return stored + sum(part.n_bytes() for part in self.parts())

    def n_parameters(self) -> int:
        """Counts weights, biases, thresholds and the like, but no indices."""
        learned = sum(
            tensor.numel()
            for name, tensor in self._tensor_fields().items()
            if tensor.dtype != torch.int64 or name in WHOLE_PARAMETERS
        )
        return learned + sum(part.n_parameters() for part in self.parts())

    def shareable(self) -> list[Tensor]:
        """Returns those of its tensors that another layer may hold too."""
        return [tensor for name, tensor in self._tensor_fields().items() if name in SHAREABLE]

    # What it gives, and what it reads.

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        """Returns the shape of one row's outputs, which `forward` may give flat. The default runs a row of zeros."""
        if self.treats_values_apart:
            return list(input_shape)
        device = next((tensor.device for tensor in self.state_dict().values()), None)
        return list(self(torch.zeros(1, *input_shape, device=device)).shape[1:])

    @property
    def window_geometry(self) -> WindowGeometry | None:
        """Describes the window of a convolution or a pooling. Other stages have none."""
        return None

    @property
    def inner_layer(self) -> "Stage":
        """Returns the layer that an integer stage wraps, and for any other stage the stage itself."""
        return self

    def inputs_read(self, size: int) -> list[int]:
        """Lists in order the places in a row of `size` values that can matter to the outputs."""
        sources = self.output_sources(size)
        return list(range(size)) if sources is None else sorted(set(sources))

    def output_sources(self, size: int) -> list[int] | None:
        """Returns for each output the one input that it comes from, or None if an output may need several."""
        return list(range(size)) if self.treats_values_apart else None

    def cells_read(self, x: Tensor) -> Tensor:
        """Returns a mask like `x`, of the values that each row needs. Rows differ only if it `fetches_on_demand`."""
        places = torch.tensor(self.inputs_read(x.shape[1]), dtype=torch.int64, device=x.device)
        return torch.zeros_like(x, dtype=torch.bool).index_fill_(1, places, True)

    # How it is cut down, so that a signal's front end works out no more than the model reads.

    def on_inputs_read(self) -> tuple["Stage", Tensor] | None:
        """Returns this stage for a row of only the inputs that it reads, and their places, or None if it cannot."""
        return None

    @property
    def can_drop_outputs(self) -> bool:
        """Tells whether `for_outputs` may be called."""
        return False

    def for_outputs(self, needed: Tensor) -> Narrowed:
        """Returns a stage that gives the outputs at the sorted places `needed`, and as few others as it can."""
        raise NotImplementedError

    # How an export may differ from it.

    def perturbed(self, x: Tensor, output: Tensor, noise: Noise) -> Tensor:
        """Returns what the `output` for `x` might be on a machine that rounds differently."""
        exact = self.branches or self.only_copies_values or not output.is_floating_point()
        return output if exact else noise(output)

    # What it is made of.

    def fields(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._fields}
        return {name: list(value) if isinstance(value, nn.ModuleList) else value for name, value in values.items()}

    def _tensor_fields(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.fields().items() if isinstance(value, Tensor)}

    def parts(self) -> Iterator["Stage"]:
        for child in self.children():
            modules = child if isinstance(child, nn.ModuleList) else [child]
            yield from (module for module in modules if isinstance(module, Stage))

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**self.fields(), **changes})

    def describe(self) -> str:
        return type(self).__name__

    # Running it on many rows.

    @torch.no_grad()
    def map(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """Runs `forward` on any number of rows, in bounded scratch memory. The outputs go into `out`, if given."""
        blocks = blocks_of(x, self.width)
        first = self(blocks[0]).flatten(1)
        if len(blocks) == 1 and out is None:
            return first
        out = first.new_empty(len(x), first.shape[1]) if out is None else out
        for i, (block, place) in enumerate(zip(blocks, out.split(len(first)))):
            place.copy_(self(block).flatten(1) if i else first)
        return out

    @torch.no_grad()
    def map_measured(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Runs `measure` on any number of rows, in bounded scratch memory."""
        outputs, tallies = zip(*map(self.measure, blocks_of(x, self.width)))
        return torch.cat(outputs), torch.cat(tallies)


class Branching(Stage):
    """A stage whose work depends on the row. Its `measure` counts that work as it is done."""

    branches = True

    def forward(self, x: Tensor) -> Tensor:
        return self.measure(x)[0]


class Chain(Stage):
    """Stages applied one after another."""

    stages: Any
    only_copies_values = True

    def __init__(self, stages: list[Stage]) -> None:
        flat = [part for stage in stages for part in (stage.stages if isinstance(stage, Chain) else [stage])]
        super().__init__(stages=flat)

    def forward(self, x: Tensor) -> Tensor:
        for stage in self.stages:
            x = stage(x)
        return x

    def ops(self) -> Ops:
        return sum((stage.ops() for stage in self.stages), Ops())

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        total = tally(Ops(), x)
        for stage in self.stages:
            x, cost = stage.measure(x)
            total += cost
        return x, total

    def n_bytes(self) -> int:
        """Counts a weight or a bias that several layers share only once."""
        every = sum(tensor.nbytes for stage in self.stages for tensor in stage.shareable())
        return super().n_bytes() - every + sum(tensor.nbytes for tensor in self.shareable())

    def shareable(self) -> list[Tensor]:
        tensors = [tensor for stage in self.stages for tensor in stage.shareable()]
        return [tensor for i, tensor in enumerate(tensors) if not any(_same(tensor, other) for other in tensors[:i])]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        shape = list(input_shape)
        for stage in self.stages:
            shape = stage.output_shape(shape)
        return shape

    def inputs_read(self, size: int) -> list[int]:
        origins = list(range(size))  # the place in the chain's input that each value so far comes from
        for stage in self.stages:
            sources = stage.output_sources(len(origins))
            if sources is None:
                return sorted({origins[place] for place in stage.inputs_read(len(origins))})
            origins = [origins[place] for place in sources]
        return sorted(set(origins))

    def cells_read(self, x: Tensor) -> Tensor:
        if self.stages and self.stages[0].fetches_on_demand:
            return self.stages[0].cells_read(x)
        return super().cells_read(x)


class Decide(Stage):
    """The class with the highest score. It ends every model, so it is charged but not stored."""

    classes: int

    def __init__(self, classes: int) -> None:
        super().__init__(classes=classes)

    def forward(self, x: Tensor) -> Tensor:
        return x.argmax(dim=1)

    def ops(self) -> Ops:
        return Ops(cmp=self.classes)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return []


def _same(first: Tensor, second: Tensor) -> bool:
    return first.dtype == second.dtype and torch.equal(first, second)


def tally(ops: Ops, x: Tensor) -> Tensor:
    """Returns a tally in which each row of `x` costs `ops`."""
    return torch.tensor([*astuple(ops), 0], dtype=torch.float64, device=x.device).repeat(len(x), 1)


def narrowest(values: Tensor) -> torch.dtype:
    """Returns the type in which a tensor is deployed and saved."""
    if values.dtype != torch.int64:
        return values.dtype
    low, high = map(int, values.aminmax()) if values.numel() else (0, 0)
    types = (torch.int8, torch.int16, torch.int32) if low < 0 else (torch.uint8, torch.uint16, torch.int32)
    fitting = (dtype for dtype in types if torch.iinfo(dtype).min <= low and high <= torch.iinfo(dtype).max)
    return next(fitting, torch.int64)


def shape_text(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def places_in_runs(runs: Tensor, length: int) -> Tensor:
    """Returns the places of all values in these runs, of a row that consists of runs of `length` values."""
    return (runs[:, None] * length + torch.arange(length, device=runs.device)).flatten()
