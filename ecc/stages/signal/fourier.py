"""The fast Fourier transform of real frames, step by step as the exported C does it.

Pairs of readings are taken as complex numbers, which go through a radix-2 transform of half the length. A last pass
separates the even readings' spectrum from the odd ones'.
"""

import math

import torch
from torch import Tensor

from ecc.cost.ops import Ops

UNIT_BITS = 12  # after the point, in the sines and the taper of an integer transform


def sine_table(length: int) -> Tensor:
    """Returns the sines of three quarters of a turn, in steps of 1 / `length`. The cosines start a quarter in."""
    return torch.sin(torch.arange(3 * length // 4, dtype=torch.float64) * (2 * math.pi / length))


def reversed_order(count: int) -> list[int]:
    """Lists the numbers below `count`, each with its bits in reverse."""
    return [int(f"{i:0{count.bit_length() - 1}b}"[::-1], 2) for i in range(count)]


def transform(frames: Tensor, sines: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the real and imaginary parts of bins 0 to n / 2 for each column of n readings. Floats come doubled."""
    n = int(frames.shape[0])
    order = torch.tensor([2 * i for i in reversed_order(n // 2)], device=frames.device)
    real = frames[:-1].index_select(0, order)
    imaginary = frames[1:].index_select(0, order)
    half = 1
    while half < n // 2:
        real, imaginary = _butterflies(real, imaginary, sines, n, half)
        half *= 2
    return _separated(real, imaginary, sines, n)


def _butterflies(real: Tensor, imaginary: Tensor, sines: Tensor, n: int, half: int) -> tuple[Tensor, Tensor]:
    """Joins each two neighbouring transforms of length `half` into one."""
    runs = n // 4 // half
    real, other_real = real.view(runs, 2, half, -1).unbind(1)
    imaginary, other_imaginary = imaginary.view(runs, 2, half, -1).unbind(1)
    if half > 1:  # the first of each run is turned by no angle
        step = n // 2 // half
        angles = slice(step, n // 2, step)
        turned = _turned(other_real[:, 1:], other_imaginary[:, 1:], sines[n // 4 :][angles], sines[angles])
        other_real = torch.cat([other_real[:, :1], turned[0]], dim=1)
        other_imaginary = torch.cat([other_imaginary[:, :1], turned[1]], dim=1)
    return (
        torch.stack([real + other_real, real - other_real], dim=1).flatten(0, 2),
        torch.stack([imaginary + other_imaginary, imaginary - other_imaginary], dim=1).flatten(0, 2),
    )


def _turned(real: Tensor, imaginary: Tensor, cosine: Tensor, sine: Tensor) -> tuple[Tensor, Tensor]:
    """Turns complex numbers clockwise by the angles that have these cosines and sines."""
    cosine = cosine[:, None]
    sine = sine[:, None]
    real, imaginary = real * cosine + imaginary * sine, imaginary * cosine - real * sine
    if real.is_floating_point():
        return real, imaginary
    return (real + 2 ** (UNIT_BITS - 1)) >> UNIT_BITS, (imaginary + 2 ** (UNIT_BITS - 1)) >> UNIT_BITS


def _separated(real: Tensor, imaginary: Tensor, sines: Tensor, n: int) -> tuple[Tensor, Tensor]:
    """Recovers the real readings' spectrum. Its bins k and n / 2 − k come from the same two values."""
    count = n // 4 + 1
    mirror = torch.tensor([-k % (n // 2) for k in range(count)], device=real.device)
    mirror_real = real.index_select(0, mirror)
    mirror_imaginary = imaginary.index_select(0, mirror)
    real = real[:count]
    imaginary = imaginary[:count]
    parts = [real + mirror_real, imaginary - mirror_imaginary, imaginary + mirror_imaginary, mirror_real - real]
    even_real, even_imaginary, *odd = parts if real.is_floating_point() else [part >> 1 for part in parts]
    odd_real, odd_imaginary = _turned(odd[0], odd[1], sines[n // 4 :][:count], sines[:count])
    return (
        torch.cat([(even_real + odd_real)[:-1], (even_real - odd_real).flip(0)]),
        torch.cat([(even_imaginary + odd_imaginary)[:-1], (odd_imaginary - even_imaginary).flip(0)]),
    )


def transform_ops(n: int, integer: bool) -> Ops:
    """Counts the operations of one transform of `n` readings."""
    butterflies = n // 4 * (n.bit_length() - 2)
    turning_butterflies = butterflies - (n // 2 - 1)
    separated_pairs = n // 4 + 1
    turn = Ops(mul=4, add=6 if integer else 2)
    separation = turn + Ops(add=12 if integer else 8)
    return Ops(add=4) * butterflies + turn * turning_butterflies + separation * separated_pairs
