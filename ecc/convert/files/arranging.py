"""A file's network as stages, whose rows hold the values in an order of their own.

Each tensor is followed as its `places`: an array of its shape, which says where in the row each value lies. A reshape,
a transposition or a border then changes only that array, and costs the model nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from ecc.convert.checking import Unconvertible
from ecc.convert.files.floats import Floats
from ecc.convert.files.integers import Integers
from ecc.convert.files.network import (
    NOTHING,
    ZERO,
    Clamp,
    Convolution,
    Curve,
    Dense,
    Joining,
    Levels,
    Network,
    Operator,
    Pooling,
    Refused,
    Scaling,
    Step,
    View,
)
from ecc.convert.paths import Paths
from ecc.stages import Chain, Conv, Pool, Select
from ecc.stages.conv import grouped_planes

Path = TypeVar("Path", Floats, Integers)


def network_stages(network: Network, places: np.ndarray, before: Scaling) -> tuple[Chain, int]:
    """Returns the stages for rows that hold the input at these `places`, and the number of scores that they give.

    The rows are first scaled as `before` says. A single output becomes the scores of two classes.
    """
    network = _without_probabilities(network)
    if network.is_integer:
        return _stages(Integers(), network, places, before)
    return _stages(Floats(), network, places, before)


def _stages(path: Path, network: Network, places: np.ndarray, before: Scaling) -> tuple[Chain, int]:
    path.scale(*(np.broadcast_to(part, places.size) for part in (before.gain, before.shift)))
    places = _Walker(network).follow(path, places[None], network.input, network.output)
    _put_in_order(path, places)
    return path.scores(is_single=places.size == 1), max(places.size, 2)


def _without_probabilities(network: Network) -> Network:
    """Drops a last softmax or sigmoid, which changes no label."""
    tensor = network.output
    while operator := network.operators.get(tensor):
        work = [step for step in operator.steps if not isinstance(step, Levels)]
        if work in (["softmax"], [Curve("sigmoid")]):
            return replace(network, output=operator.inputs[0])
        if work:
            break
        [tensor] = operator.inputs
    return network


class _Walker:
    def __init__(self, network: Network) -> None:
        self.operators = network.operators
        sources = {network.input: (), **{tensor: operator.inputs for tensor, operator in self.operators.items()}}
        self.paths = Paths(sources, sources.__getitem__)

    def follow(self, path: Path, places: np.ndarray, start: str, end: str) -> np.ndarray:
        """Adds to `path` what is done to the tensor `start` up to `end`, and returns the places of that."""
        for before, tensor in self.paths.take(start, end):
            operator = self.operators[tensor]
            for step in operator.steps:
                try:
                    is_joining = isinstance(step, Joining)
                    places = self._join(path, places, operator, before) if is_joining else _take(step, path, places)
                except Refused as error:
                    raise Unconvertible(f"uses {operator.name} {error}, which ecc cannot convert") from None
        return places

    def _join(self, path: Path, places: np.ndarray, operator: Operator, fork: str) -> np.ndarray:
        [axis] = [step.axis for step in operator.steps if isinstance(step, Joining)]
        if len(operator.inputs) == 1:
            return places
        branches = [path.fork() for _ in operator.inputs]
        ends: list[np.ndarray] = []
        for branch, source in zip(branches, operator.inputs):
            ends.append(self.follow(branch, places, fork, source))
            _require_no_border(ends[-1])
        if axis is not None:
            path.join(branches, [end.size for end in ends])
            starts = np.cumsum([0, *(end.size for end in ends)])
            return np.concatenate([end + start for end, start in zip(ends, starts)], axis)
        if ends[0].shape != ends[1].shape:
            raise Refused("on tensors of two shapes")
        if not np.array_equal(ends[0], ends[1]):
            ends = [_put_in_order(branch, end) for branch, end in zip(branches, ends)]
        path.add(branches, ends[0].size)
        return ends[0]


def _take(step: Step, path: Path, places: np.ndarray) -> np.ndarray:
    """Adds a step's stages to `path`, and returns the places of its result."""
    match step:
        case View():
            return step.rearranged(places)
        case Levels():
            path.round_to(step, int((places >= 0).sum()))
            return places
        case Convolution() | Pooling():
            return _slide(step, path, places)
    _require_no_border(places)
    where = places.flatten().argsort()  # in the tensor, of each value of the row
    match step:
        case Dense():
            values = step.weights.values
            if values.shape[1] != places.size:
                raise Refused("on each of several vectors")
            path.multiply(replace(step.weights, values=values[:, where]))
            return _in_order([len(values)])
        case Scaling():
            if np.broadcast_shapes(places.shape, np.shape(step.gain), np.shape(step.shift)) != places.shape:
                raise Refused("with a constant that is larger than its tensor")
            path.scale(*(np.broadcast_to(part, places.shape).flatten()[where] for part in (step.gain, step.shift)))
        case Clamp():
            path.clamp(step, places.size)
        case Curve():
            path.bend(step, places.size)
        case _:
            raise Refused("before its last layer")
    return places


def _slide(step: Convolution | Pooling, path: Path, places: np.ndarray) -> np.ndarray:
    """Adds a convolution or a pooling. One along time becomes one down an image that is a single pixel wide."""
    is_across = places.ndim == 4 and places.shape[2] == 1

    def upright(array: np.ndarray) -> np.ndarray:
        return array[..., None] if places.ndim == 3 else array.swapaxes(2, 3) if is_across else array

    def sides(given: Sequence[int]) -> list[int]:
        return [*map(int, given), 1] if places.ndim == 3 else [*map(int, given)][:: -1 if is_across else 1]

    inside, borders, border = _inside(upright(places))
    shape = list(_put_in_order(path, inside).shape[1:])
    window: Conv | Pool
    if isinstance(step, Convolution):
        filters = upright(step.weights.values)
        window = Conv(
            torch.tensor(filters), None, shape, sides(step.stride), borders, planes=_wiring(filters, shape[0])
        )
        path.convolve(window, replace(step.weights, values=filters))
    elif border is not None and (border, step.function) != (NOTHING, "max"):
        raise Refused("on a padded tensor")
    else:
        size = sides(step.size) if step.size else shape[1:]
        window = Pool(shape, size, step.function, sides(step.stride) if step.stride else None, borders)
        path.pool(window, step.ties_leave)
    out = _in_order(window.out_shape)
    return out[..., 0] if places.ndim == 3 else upright(out)


def _inside(places: np.ndarray) -> tuple[np.ndarray, list[int], int | None]:
    """Returns an image without its borders, their widths at the top, left, bottom and right, and what is in them."""
    _, _, rows, columns = np.nonzero(places >= 0)
    top, left = int(rows.min()), int(columns.min())
    bottom, right = int(rows.max()) + 1, int(columns.max()) + 1
    inside = places[:, :, top:bottom, left:right]
    _require_no_border(inside)
    border = ZERO if (places == ZERO).any() else NOTHING if (places == NOTHING).any() else None
    return inside, [top, left, places.shape[2] - bottom, places.shape[3] - right], border


def _wiring(filters: np.ndarray, planes: int) -> torch.Tensor | None:
    """Returns the planes that each filter reads, unless all read all."""
    groups = planes // filters.shape[1]
    if groups * filters.shape[1] != planes or len(filters) % groups:
        raise Unconvertible(f"is damaged: {len(filters)} filters of {filters.shape[1]} planes get {planes} planes")
    return grouped_planes(planes, len(filters), groups)


def _in_order(shape: Sequence[int]) -> np.ndarray:
    return np.arange(np.prod(shape)).reshape(1, *shape)


def _put_in_order(path: Path, places: np.ndarray) -> np.ndarray:
    """Makes the row hold a tensor's values in their own order, and returns those places."""
    _require_no_border(places)
    ordered = _in_order(places.shape[1:])
    if not np.array_equal(places, ordered):
        path.append(Select(torch.tensor(places.flatten())))
    return ordered


def _require_no_border(places: np.ndarray) -> None:
    if (places < 0).any():
        raise Refused("on a padded tensor")
