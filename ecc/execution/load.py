"""How busy other programs keep this machine."""

import time

import torch

from ecc.stages.hardware import one_thread

PROBE_SECONDS = 0.03  # of work; a scheduler lets a much shorter burst run at once
NOISE = 1.5  # a slowness below this is taken for none
MOST_SLOWNESS = 5.0
PROBE_VALUES = 2**17  # enough for torch to share an operation among its threads


def slowness() -> float:
    """Returns how many times as long work takes now as it would with a core to itself."""
    start = time.monotonic()
    enough = time.thread_time() + PROBE_SECONDS
    while time.thread_time() < enough:
        pass
    ratio = (time.monotonic() - start) / PROBE_SECONDS
    return min(ratio, MOST_SLOWNESS) if ratio > NOISE else 1.0


def threads_hinder() -> bool:
    """Tells whether torch is slower now with its threads than with one. Each operation waits for the last of them."""
    if torch.get_num_threads() == 1:
        return False
    with one_thread(True):
        alone = _operations_in_a_probe()
    return _operations_in_a_probe() < alone


def _operations_in_a_probe() -> int:
    values = torch.zeros(PROBE_VALUES)
    end = time.monotonic() + PROBE_SECONDS
    count = 0
    while time.monotonic() < end:
        values.cos_()
        count += 1
    return count
