"""Layers with integer weights: matrices, convolutions and distances."""

import math
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ecc.errors import NotApplicable
from ecc.lowering import one_class
from ecc.lowering.flow import BYTE, MOST_SUM, SHORT, Flow
from ecc.stages import Affine, Conv, SparseAffine
from ecc.stages.integer import IntDistances, IntProducts
from ecc.stages.integer.products import packed_bytes

HARMLESS = 1e-4  # an error's variance, as a share of the output's
MUCH_WORSE = 4  # times the least error's variance, beyond which inputs are worth rescaling
SPARSE = 0.35  # with more weights than this left, skipping the zeros takes longer than multiplying them
MOST_FEEDBACK_WORK = 2e9
MOST_REFITTED = 8192  # inputs
HELD_OUT_EVERY = 4  # rows, to choose among the penalties
OUTLIER_IN = 2000  # of so many values of a feature, one at each end may fall outside the bytes of a distance
PENALTIES = (1e-4, 1e-3, 1e-2, 0.1, 1, 1e9)


def largest_code(bits: int) -> int:
    """Returns the largest whole number that a weight may be, either side of zero. At 2 bits it is 1."""
    return 2 ** (bits - 1) - 1


class _Rounding(NamedTuple):
    """A matrix as `codes` with a `step` for each output, on the inputs of `flow`."""

    flow: Flow
    codes: Tensor
    step: Tensor
    error: Tensor  # of each output, as a share of its variance


def matrix(flow: Flow, stage: Affine | SparseAffine, bits: int) -> Flow:
    """Carries `flow` through a matrix whose weights are rounded to `bits`."""
    weight = stage.dense().double()
    wanted = stage.map(flow.exact).double()
    if not _on_levels(weight, bits) and weight.count_nonzero() > SPARSE * weight.numel():
        weight = _refitted(weight, flow.real, wanted)
    flow, codes, step, _ = _best_rounding(flow, weight, bits)
    if codes.numel() * flow.size <= MOST_FEEDBACK_WORK:
        better = _with_feedback(weight * flow.step / step[:, None], flow.x.double(), bits)
        codes = better if largest_sum(better, flow) <= MOST_SUM else codes

    bound = largest_sum(codes, flow)
    sums = flow.then(IntProducts(_smaller(codes.to(torch.int8), bits), bits), step, 0, -bound, bound)
    return sums.standing_for(step, (wanted - sums.real).mean(dim=0))


def _best_rounding(flow: Flow, weight: Tensor, bits: int) -> _Rounding:
    """Takes the inputs as they come, unless other steps for them would make the weights round much better."""
    exact = flow.real @ weight.T
    roundings = []
    for option in _input_options(flow, weight):
        codes, step = nearest_codes(weight * option.step, option.x.double().var(dim=0, correction=0), bits)
        if largest_sum(codes, option) <= MOST_SUM:
            error = (option.x.double() @ codes.T * step - exact).var(dim=0, correction=0)
            share = error / exact.var(dim=0, correction=0).clamp_min(1e-300)
            roundings.append(_Rounding(option, codes, step, share.clamp_max(1)))
    # Output by output, since one that is all but constant errs by all its variance whatever is done.
    tolerated = MUCH_WORSE * min((rounding.error for rounding in roundings), key=torch.mean)
    return next(rounding for rounding in roundings if (rounding.error - tolerated).clamp_min(0).mean() <= HARMLESS)


def _input_options(flow: Flow, weight: Tensor) -> list[Flow]:
    """Lists the inputs as they are if they fit 16 bits, with equal steps, and with steps that even the weights."""
    effect = (weight * flow.real.std(dim=0, correction=0)).norm(dim=1, keepdim=True).clamp_min(1e-300)
    # A one-class model's outputs count alike, even one that is the same in all normal rows.
    largest = (weight.abs() if flow.farthest else weight.abs() / effect).amax(dim=0)
    even_weights = 1 / largest.clamp_min(1e-12 * float(largest.max()) or 1)
    levelled = [flow.levelled(torch.ones_like(largest)), flow.levelled(even_weights)]
    if flow.farthest and not flow.is_bytes:  # the sample does not show what other steps would lose of an anomaly
        return levelled[1:]
    return [flow, *levelled] if flow.bound <= SHORT + 1 else levelled


def _on_levels(weight: Tensor, bits: int) -> bool:
    """Tells whether the weights were trained rounded."""
    codes, step = nearest_codes(weight, torch.ones_like(weight[0]), bits)
    return bool((codes * step[:, None] - weight).norm() <= 1e-5 * weight.norm())


def _refitted(weight: Tensor, x: Tensor, wanted: Tensor) -> Tensor:
    """Returns weights that make up for the rounding in earlier stages, which a kernel machine's would magnify.

    They are a ridge regression on what is missing. Every fourth row is held out, to choose the penalty.
    """
    missing = wanted - x @ weight.T
    x = x - x.mean(dim=0)
    missing = missing - missing.mean(dim=0)
    if missing.var() <= HARMLESS * wanted.var(dim=0).mean() or weight.shape[1] > MOST_REFITTED:
        return weight
    spread = x.std(dim=0).clamp_min(1e-3 * float(x.std()))
    held = torch.arange(len(x)) % HELD_OUT_EVERY == 0
    x = x / spread.clamp_min(1e-300)
    left, values, right = torch.linalg.svd(x[~held], full_matrices=False)
    along = left.T @ missing[~held]
    changes = [right.T @ (along * (values / (values**2 + penalty * len(x)))[:, None]) for penalty in PENALTIES]
    best = min(changes, key=lambda change: float((x[held] @ change - missing[held]).norm()))
    return weight + best.T / spread.clamp_min(1e-300)


def _smaller(codes: Tensor, bits: int) -> Affine | SparseAffine:
    """Returns the layer for these codes, which is sparse only if that saves bytes, and time with layout=small."""
    sparse = SparseAffine.of(codes, None)
    pays = 0 < len(sparse.weight) <= SPARSE * codes.numel() and sparse.n_bytes() < packed_bytes(codes, bits)
    return sparse if pays else Affine(codes)


def largest_sum(codes: Tensor, flow: Flow) -> int:
    return int(codes.flatten(1).abs().sum(dim=1).max()) * flow.bound


def nearest_codes(weight: Tensor, importance: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Returns whole numbers, and for each output the step that errs least. Weights trained rounded stay so."""
    most = largest_code(bits)
    largest = weight.abs().amax(dim=1, keepdim=True).clamp_min(1e-300)
    importance = importance + 0.01 * importance.median() + 1e-12
    # The level of the largest weight. Above `most` it is clipped, and pruning may have left it below.
    tops = [most * factor for factor in (1, 1.2, 1.5, 2, 3, 4)] + ([*range(1, most)] if bits < 8 else [])
    steps = torch.cat([largest / top for top in tops], dim=1)

    def codes(step: Tensor) -> Tensor:
        return (weight / step[:, None]).round().clamp(-most, most)

    errors = torch.stack([(codes(step) * step[:, None] - weight).square() @ importance for step in steps.T], dim=1)
    step = steps.gather(1, errors.argmin(dim=1, keepdim=True))[:, 0]
    return codes(step), step


def _with_feedback(weight: Tensor, x: Tensor, bits: int) -> Tensor:
    """Rounds one input's weights at a time, and lets the inputs still to come make up for the error.

    This is GPTQ (Frantar et al., 2023). `weight` is in steps, and its zeros stay zeros.
    """
    covariance = torch.cov(x.T, correction=0).view(x.shape[1], -1)
    covariance.diagonal().add_(0.02 * covariance.diagonal() + 1e-3 * covariance.diagonal().median() + 1e-6)
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(covariance)), upper=True)
    left = weight.T.clone()
    kept = weight.T != 0
    most = largest_code(bits)
    for i, row in enumerate(factor):
        codes = left[i].round().clamp(-most, most) * kept[i]
        left[i + 1 :].addr_(row[i + 1 :], (codes - left[i]) / row[i])
        left[i] = codes
    return left.T


def convolution(flow: Flow, stage: Conv, bits: int) -> Flow:
    """Carries `flow`, as bytes, through a convolution on images whose filters are rounded to `bits`."""
    flow = flow.as_bytes()
    unit = float(flow.step[0])
    zero = float(flow.shift[0])
    weight = stage.weight.double().flatten(1) * (1 if stage.step is None else stage.step.view(-1, 1))
    codes, step = nearest_codes(weight * unit, torch.ones_like(weight[0]), bits)
    if (bound := largest_sum(codes, replace(flow, high=BYTE))) > MOST_SUM:
        raise NotApplicable(f"{stage.describe()} has sums that could overflow 32 bits.")
    background = min(max(round((stage.background - zero) / unit), 0), BYTE)
    layer = stage.replace(
        weight=codes.to(torch.int8).view_as(stage.weight), bias=None, step=None, background=background
    )
    planes, *sides = stage.out_shape
    sums = flow.then(IntProducts(layer, bits), step.repeat_interleave(sides[0] * sides[1]), 0, -bound, bound)

    bias = torch.zeros(stage.out_shape) + (0 if stage.bias is None else stage.bias)
    missing = stage.map(flow.real.float()) - bias.flatten() - sums.real
    shift = bias + missing.view(len(missing), planes, -1).mean(dim=(0, 2))[:, None, None]
    return sums.standing_for(sums.step, shift.flatten())


def distances(flow: Flow, products: Affine, bits: int) -> tuple[Flow, IntDistances]:
    """Returns the rows as bytes with one step, and the stage for their distances to the vectors of `products`."""
    if flow.size * BYTE**2 > MOST_SUM // 2:
        raise NotApplicable(f"Distances over {flow.size:,} features could overflow 32 bits. Use features=pca first.")
    vectors = products.dense().double() / -2
    in_bytes = flow.is_bytes and flow.has_one_step
    if flow.farthest and not in_bytes:
        flow = one_class.around_prototypes(flow, vectors)
    elif not in_bytes:
        both = torch.cat([flow.real, vectors[:: math.ceil(len(vectors) / len(flow.x))]]).sort(dim=0).values
        outliers = len(both) // OUTLIER_IN
        least = both[outliers]
        most = both[-1 - outliers]
        step = 1.1 * float((most - least).max()) / BYTE or 1.0
        flow = flow.onto(step, (least + most) / 2 - 128 * step, 0, BYTE)
    spacing = max(1, round(int(flow.x.max()) / (2**bits - 1)))
    codes = ((vectors - flow.shift) / flow.step / spacing).round().clamp(0, min(2**bits - 1, BYTE // spacing))
    norms = (codes * spacing).square().sum(dim=1).long()
    return flow, IntDistances((codes - 2 ** (bits - 1)).to(torch.int8), norms, spacing, bits)
