"""Activations in integers: a rectifier is a clamp, and a curve is a table."""

import math

import torch
from torch import Tensor

from ecc.lowering.flow import BYTE, HEADROOM, SHORT, Flow
from ecc.stages import Activation
from ecc.stages.integer import Lookup

TANH_REACH = 4.0  # beyond this, tanh is within 0.001 of its limit
EXP_REACH = 11.0  # exp of minus this is below the last of 15 bits
CEILINGS = {"relu": math.inf, "relu6": 6.0}  # of the activations that are only a clamp
UNCLIPPED_ROWS = 0.995  # the share of rows whose largest rectified value must fit a byte
SEGMENT_BITS = {BYTE: 2, SHORT: 8}  # 64 straight lines for bytes, and 128 for 16-bit values


def activation(flow: Flow, stage: Activation, in_bytes: bool) -> Flow:
    """Carries `flow` through an activation. `in_bytes` asks for 8-bit results, as for a convolution's planes."""
    if stage.function == "step":
        sign = flow.step.sign()
        threshold = (-flow.shift / flow.step.abs()).nan_to_num().floor().clamp(-flow.bound - 1, flow.bound)
        return flow.rescaled(sign, -threshold, 0, 1)
    if stage.function not in CEILINGS:
        return _curve(flow, stage, BYTE if in_bytes else SHORT)
    ceiling = CEILINGS[stage.function]
    peaks = flow.real.amax(dim=1).clamp(0, ceiling)
    if in_bytes or not flow.fine:
        return flow.onto(float(peaks.quantile(UNCLIPPED_ROWS)) / BYTE or 1.0, 0, 0, BYTE)
    return flow.onto(min(HEADROOM**2 * float(peaks.max()), ceiling) / flow.most_level or 1.0, 0, 0, flow.most_level)


def _curve(flow: Flow, stage: Activation, top: int) -> Flow:
    """Puts the inputs on the integers from 0 to `top`, and looks the function's values up in a table."""
    first, last = _domain(flow.real, stage)
    step = (last - first) / top or 1.0
    shift = SEGMENT_BITS[top]
    flow = flow.onto(step, first, 0, top)
    values = _exactly(stage, first + step * torch.arange(0, top + 2, 2**shift, dtype=torch.float64))
    if top == BYTE:
        least = min(float(values.min()), 0)
        unit = (max(float(values.max()), 0) - least) / (BYTE - 1) or 1.0
        zero = round(least / unit) * unit
    else:
        unit = float(values.abs().max()) / flow.most_level or 1.0
        zero = 0
    table = ((values - zero) / unit).round().long().clamp(0 if top == BYTE else -top, top)
    low, high = (0, BYTE) if top == BYTE else (-flow.most_level, flow.most_level)
    return flow.then_per_value(Lookup(table, shift, flow.size, stage.function), unit, zero, low, high)


def _domain(seen: Tensor, stage: Activation) -> tuple[float, float]:
    """Returns the first and the last input that the table covers. Others get the value at the nearer end."""
    least, most = map(float, seen.aminmax())
    if stage.function == "tanh":
        reach = min(TANH_REACH, HEADROOM * max(-least, most))
        return -reach, reach
    if stage.function in ("sigmoid", "hardsigmoid"):
        return max(-2 * TANH_REACH, -HEADROOM * abs(least)), min(2 * TANH_REACH, HEADROOM * abs(most))
    if stage.function == "sqrt":
        return 0, HEADROOM * most
    if stage.function == "exp" and stage.amount < 0 <= least:
        return 0, min(HEADROOM * most, least + EXP_REACH / -stage.amount)
    # A power's table must be tight, since its largest value sets the step of all the others.
    spare = (most - least) * 0.4 / max(abs(stage.amount), 1)
    return (max(least - spare, 0) if least >= 0 else least - spare), most + spare


def _exactly(stage: Activation, x: Tensor) -> Tensor:
    return stage(x.clamp_min(0) if stage.function == "sqrt" else x)
