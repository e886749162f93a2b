"""Counting what one sample costs."""

from ecc.cost.ops import Ops

__all__ = ["Ops"]
