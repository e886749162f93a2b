"""The integer forms of the stages on signals."""

import math
from dataclasses import replace

import torch

from ecc.errors import NotApplicable
from ecc.lowering.flow import BYTE, HEADROOM, MOST_SUM, SHORT, Flow
from ecc.lowering.weights import largest_sum, nearest_codes
from ecc.stages import Conv1d, DilatedCounts, Pad1d, Pool1d, SparseAffine, Spectrogram, Statistics
from ecc.stages.integer import IntProducts
from ecc.stages.signal import IntDilatedCounts, IntSpectrogram, IntStatistics
from ecc.stages.signal.fourier import UNIT_BITS
from ecc.stages.signal.logarithm import DECIBELS
from ecc.stages.signal.spectrogram import LEVELS, WEIGHT_BITS

LONGEST_WINDOW = 2**15  # whose statistics fit 32 bits
UNEVEN_STEPS = 4  # channels whose steps differ by more would leave some 8-bit weights too few levels


def statistics(stage: Statistics, flow: Flow, bits: int) -> Flow:
    if stage.shape[1] > LONGEST_WINDOW:
        raise NotApplicable(f"arithmetic=int cannot be done: statistics of over {LONGEST_WINDOW:,} readings overflow.")
    whole = IntStatistics(**stage.fields())
    return flow.then(whole, *whole.meanings(flow.shift[:: stage.shape[1]].tolist()), -4 * SHORT, 4 * SHORT)


def dilated_counts(stage: DilatedCounts, flow: Flow, bits: int) -> Flow:
    return flow.then(IntDilatedCounts(**stage.fields()), 1, 0, -1, stage.shape[1])  # signed, so they pass as 16 bits


def spectrogram(stage: Spectrogram, flow: Flow, bits: int) -> Flow:
    weights = (stage.bands.weight * 2**WEIGHT_BITS).round().long()
    bands = SparseAffine(**stage.bands.fields() | {"weight": weights})
    taper, sines = ((table * 2**UNIT_BITS).round().long() for table in (2 * stage.taper, stage.sines))
    whole = IntSpectrogram(taper, sines, bands, stage.channels, stage.shape, stage.stride, stage.centred, stage.steps)
    floors = 10 * stage.floors.double().log10().repeat_interleave(stage.bands.outputs * stage.frames)
    return flow.then(whole, DECIBELS / LEVELS, floors, 0, BYTE)


def convolution(stage: Conv1d, flow: Flow, bits: int) -> Flow:
    """Rounds the filters. Each input channel may have a step and a shift of its own."""
    most = min(SHORT, MOST_SUM // (128 * stage.weight[0].numel()))
    flow = _by_channel(flow, stage.shape[0], most, UNEVEN_STEPS if bits == 8 else 1 + 1e-9)
    weight = stage.weight.double() * (1 if stage.step is None else stage.step[:, :, None])
    weight = (weight * stage.by_input(flow.step[:: stage.shape[1]])).flatten(1)
    codes, step = nearest_codes(weight, torch.ones_like(weight[0]), bits)
    layer = stage.replace(weight=codes.to(torch.int8).view_as(stage.weight), bias=None, step=None)
    channels, length = stage.out_shape
    bound = largest_sum(codes, flow)
    sums = flow.then(IntProducts(layer, bits), step.repeat_interleave(length), 0, -bound, bound)
    missing = (stage.map(flow.real.float()) - sums.real).view(-1, channels, length).mean(dim=(0, 2))
    return replace(sums.standing_for(sums.step, missing.repeat_interleave(length)), channels=channels)


def padding(stage: Pad1d, flow: Flow, bits: int) -> Flow:
    """Pads with the nearest levels, after making room for them if they are out of range."""
    flow = _by_channel(flow, stage.shape[0], SHORT)
    step = flow.step[:: stage.shape[1]]
    shift = flow.shift[:: stage.shape[1]]
    levels = ((stage.values - shift) / step).round()
    if (levels != levels.clamp(flow.low, flow.high)).any():
        reach = HEADROOM * max(float(flow.real.abs().max()), float(stage.values.abs().max()))
        return padding(stage, flow.onto(reach / SHORT, 0, -SHORT, SHORT), bits)
    length = stage.out_shape[1]
    whole = stage.replace(values=levels.long())
    return flow.then(whole, step.repeat_interleave(length), shift.repeat_interleave(length), flow.low, flow.high)


def pooling(stage: Pool1d, flow: Flow, bits: int) -> Flow:
    """Pools the integers as they are. A mean becomes a sum, whose integers stand for less."""
    flow = _by_channel(flow, stage.shape[0], min(SHORT, MOST_SUM // stage.size))
    step = flow.step[:: stage.shape[1]].repeat_interleave(stage.out_shape[1])
    shift = flow.shift[:: stage.shape[1]].repeat_interleave(stage.out_shape[1])
    if stage.function == "max":
        return flow.then(stage, step, shift, flow.low, flow.high)
    share = 1 / stage.size if stage.function == "mean" else 1
    ends = flow.low * stage.size, flow.high * stage.size
    return flow.then(stage.replace(function="sum"), step * share, shift * share * stage.size, *ends)


def _by_channel(flow: Flow, channels: int, most: int, uneven: float = math.inf) -> Flow:
    """Moves onto integers within ±`most`, with one positive step and one shift all along each channel."""
    flow = replace(flow, channels=channels)
    steps = flow.step.view(channels, -1)
    shifts = flow.shift.view(channels, -1)
    steady = bool((steps == steps[:, :1]).all() and (shifts == shifts[:, :1]).all())
    if steady and flow.bound <= most and steps.min() > 0 and steps.max() <= uneven * steps.min():
        return flow
    real = flow.real.view(len(flow.x), channels, -1)
    least = real.amin(dim=(0, 2))
    greatest = real.amax(dim=(0, 2))
    step = HEADROOM * float((greatest - least).max()) / most or 1.0
    return flow.onto(step, ((least + greatest) / 2).repeat_interleave(real.shape[2]), -most, most)
