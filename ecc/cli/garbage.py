"""Keeping Python's garbage collector away from work that makes many objects and frees few."""

import atexit
import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def seldom_collected() -> Iterator[None]:
    """Seldom searches for cycles, which can take a third of the time.

    It is not for training, whose cycles may hold large tensors.
    """
    atexit.register(gc.freeze)  # or all of them would be searched once more at the end
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def import_torch() -> None:
    if "torch" not in sys.modules:
        with seldom_collected():
            importlib.import_module("torch")
            gc.freeze()
