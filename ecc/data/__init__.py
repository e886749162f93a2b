"""Data sets: named image sets, and the user's own tables, images and arrays."""

from ecc.data.core import Data, Split
from ecc.data.named import digits, fashion_mnist, mnist, nist16, usps

__all__ = ["Data", "Split", "digits", "fashion_mnist", "mnist", "nist16", "usps"]
