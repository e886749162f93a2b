"""Data sets: named image sets, and the user's own tables, images and arrays."""

from ecc.data.core import Data, Split
from ecc.data.named import digits, fashion_mnist, mnist, nist16, usps
from ecc.data.readers.images import images
from ecc.data.tables import arrays, frame, table

__all__ = ["Data", "Split", "arrays", "digits", "fashion_mnist", "frame", "images", "mnist", "nist16", "table", "usps"]
