"""The stages of integer models. They pass int64 tensors, and each value that a chip must hold fits 32 bits.

Stages that only move, compare and add values, such as `Select`, `Forest` and `Cascade`, serve both kinds of model.
"""

from ecc.stages.integer.ends import Dequantise, Quantise
from ecc.stages.integer.pointwise import Expand, FineRescale, Lookup, Rescale
from ecc.stages.integer.products import IntAdd, IntDistances, IntNeighbours, IntProducts
from ecc.stages.integer.rows import IntNormalise, IntPool, IntPowers

__all__ = [
    "Dequantise", "Expand", "IntDistances", "IntNeighbours", "IntNormalise", "IntPool", "IntPowers", "IntProducts",
    "Lookup", "Quantise", "Rescale", "FineRescale", "IntAdd",
]  # fmt: skip
