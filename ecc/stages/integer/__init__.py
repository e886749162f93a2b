"""The stages of integer models. They pass int64 tensors, and no value on the way needs more than 32 bits.

Stages that only move, compare and add values, such as `Select`, `Forest` and `Cascade`, serve both kinds of model.
"""

from ecc.stages.integer.ends import Dequantise, Quantise
from ecc.stages.integer.pointwise import Expand, Lookup, Rescale
from ecc.stages.integer.products import IntDistances, IntNeighbours, IntProducts
from ecc.stages.integer.rows import IntNormalise, IntPool, IntPowers

__all__ = [
    "Dequantise", "Expand", "IntDistances", "IntNeighbours", "IntNormalise", "IntPool", "IntPowers", "IntProducts",
    "Lookup", "Quantise", "Rescale",
]  # fmt: skip
