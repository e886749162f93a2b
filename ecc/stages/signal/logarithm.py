"""The base-2 logarithm of integer front ends."""

import math

import torch
from torch import Tensor

OCTAVE = 64  # what a doubling adds to a logarithm
DECIBELS = 10 * math.log10(2)  # of a doubling of power
# The logarithm's fraction, for each value of the six bits below the highest.
FRACTIONS = [round(OCTAVE * math.log2(1 + (i + 0.5) / OCTAVE)) for i in range(OCTAVE)]


def whole_log2(x: Tensor) -> Tensor:
    """Returns about 64 log2(x), where 0 counts as 1. It is charged as one function, like a float's logarithm."""
    if torch.jit.is_tracing():
        return x.double().log2().long()
    mantissa, exponent = torch.frexp(x.clamp_min(1).double())
    fractions = torch.tensor(FRACTIONS, device=x.device)
    return OCTAVE * (exponent.long() - 1) + fractions[(mantissa * 2 * OCTAVE).long() - OCTAVE]


def bit_length(x: Tensor) -> Tensor:
    """Returns what Python's `bit_length` would. It is charged as one function."""
    return (x.double().log2() if torch.jit.is_tracing() else torch.frexp(x.double()).exponent).long()
