"""Data sets: named image sets, and the user's own tables, images, signals, sounds and arrays."""

from ecc.data.core import Data, Split
from ecc.data.named import digits, fashion_mnist, mnist, nist16, usps
from ecc.data.readers.audio import audio
from ecc.data.readers.images import images
from ecc.data.signals import signal
from ecc.data.tables import arrays, frame, table

__all__ = [
    "Data", "Split", "arrays", "audio", "digits", "fashion_mnist", "frame", "images", "mnist", "nist16", "signal",
    "table", "usps",
]  # fmt: skip
