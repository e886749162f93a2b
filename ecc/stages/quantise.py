"""8-bit weights: each output keeps whole numbers in ±127 and one float step."""

import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.combine import Combination
from ecc.stages.elementwise import Scale
from ecc.stages.integer import Quantise
from ecc.stages.linear import Affine, SparseAffine, Weighted
from ecc.stages.neighbours import Distances, Neighbours
from ecc.stages.parallel import Parallel
from ecc.stages.search import distance_products

MOST_WEIGHT = 127
COARSE = 0.1  # of an output's spread; if one step of its weights could move it by more, the columns get gains
UNEVEN = 8  # inputs whose spreads are further than this from the usual one cannot share a step


@torch.no_grad()
def quantise(stage: Stage, x: Tensor) -> Stage:
    """Returns `stage` with 8-bit weights wherever that saves bytes. `x` is a sample of its inputs."""
    smaller = _quantise(stage, x)
    return smaller if smaller.n_bytes() < stage.n_bytes() else stage


def _quantise(stage: Stage, x: Tensor) -> Stage:
    match stage:
        case Chain() if any(isinstance(part, Quantise) for part in stage.stages):
            return stage
        case Chain():
            stages = []
            for part in stage.stages:
                stages.append(quantise(part, x))
                x = stages[-1].map(x)
            return Chain(stages)
        case Combination():
            return stage.replace(members=[quantise(member, x) for member in stage.members])
        case Parallel():
            return stage.replace(paths=[quantise(path, x) for path in stage.paths])
        case Weighted() if stage.window_geometry:
            weight, step = _round(stage.weight)
            return stage.replace(weight=weight, step=stage.per_output(step))
        case Distances() | Neighbours():
            weight, step = _round(stage.products.weight)
            # The norms must be those of the rounded vectors, or the result is no distance.
            return stage.replace(products=Affine(weight, distance_products(weight * step[:, None] / 2).bias, step))
        case Affine() | SparseAffine():
            return _matrix(stage, x)
    return stage


def _matrix(stage: Affine | SparseAffine, x: Tensor) -> Stage:
    exact = stage.dense()
    before = []
    if _needs_gains(exact, x):
        size = exact.abs().amax(dim=0).clamp_min(1e-30)
        before = [Scale(gain=size)]
        exact = exact / size
        x = x * size
    weight, step = _round(exact)
    bias = stage.bias
    if bias is not None:
        bias = bias + torch.mv(exact - weight * step[:, None], x.mean(dim=0))  # no error on the mean input
    rounded = SparseAffine.of(weight, bias, step) if isinstance(stage, SparseAffine) else Affine(weight, bias, step)
    return Chain([*before, rounded])


def _needs_gains(weight: Tensor, x: Tensor) -> bool:
    """Tells whether small weights would round to nothing, as when a folded scaler left columns in the user's units."""
    spread = x.std(dim=0, correction=0)
    usual = spread[spread > 0].median() if bool((spread > 0).any()) else 1
    step_effect = weight.abs().amax(dim=1) * spread.square().sum().sqrt() / MOST_WEIGHT
    output_spread = (x @ weight.T).std(dim=0, correction=0)
    return bool((step_effect > COARSE * output_spread).any() or spread.max() > UNEVEN * usual)


def _round(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Returns 8-bit weights, and each output's step."""
    step = (weight.flatten(1).abs().amax(dim=1) / MOST_WEIGHT).clamp_min(1e-37)
    return (weight.flatten(1) / step[:, None]).round().to(torch.int8).view(weight.shape), step
