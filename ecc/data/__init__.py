"""Data sets: named image sets, and the user's own tables, images, signals, sounds and arrays."""

from ecc.data.core import Data, Split
from ecc.data.pictures.named import digits, fashion_mnist, mnist, nist16, usps
from ecc.data.pictures.sources import images
from ecc.data.signals.audio import audio
from ecc.data.signals.sources import signal
from ecc.data.tables.sources import arrays, frame, table

__all__ = [
    "Data", "Split", "arrays", "audio", "digits", "fashion_mnist", "frame", "images", "mnist", "nist16", "signal",
    "table", "usps",
]  # fmt: skip
