"""Loading torch, which is most of a short command's time."""

import gc
import importlib
import sys


def load_torch() -> None:
    """Keeps the garbage collector away from its many lasting objects, while they are made and afterwards."""
    if "torch" not in sys.modules:
        gc.disable()
        try:
            importlib.import_module("torch")
        finally:
            gc.freeze()
            gc.enable()
