"""Keeping a job within the memory there is, and reusing what it frees. On systems other than Linux these do nothing."""

import ctypes
import gc
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from ecc.stages.hardware import free_bytes

GLIBC = platform.libc_ver()[0] == "glibc"
# The numbers of mallopt's settings, from malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_MMAP_MAX = -4
MEGABYTE = 2**20
UNTOUCHED = 2**31  # bytes; allocators and thread pools reserve about this much that they never use
LONG_JOB = 5  # seconds; after a shorter one, faulting freed memory in again would cost too much
MUCH_GROWN = 128 * MEGABYTE  # a job that leaves the process this much larger counts as a long one


def reuse_freed_memory(large_blocks: bool = True) -> None:
    """Keeps glibc from handing freed blocks back at once, since faulting them in again can cost more than the work.

    Without `large_blocks`, those over 32 MB still go back. A search's vary so much that they would leave holes.
    It cannot be undone, so it is for processes that are ours alone.
    """
    if not GLIBC:
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, (256 if large_blocks else 128) * MEGABYTE)
    if large_blocks:
        libc.mallopt(M_MMAP_MAX, 0)
    else:
        libc.mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)


def release_freed_memory() -> None:
    """Hands the system what this process no longer uses, since other workers may need it."""
    gc.collect()
    if GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def memory_limit() -> Iterator[None]:
    """Makes a job that outgrows memory fail, before the system kills the process. The limit ends with the block."""
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    start = time.monotonic()
    before = process.memory_info()
    soft, hard = process.rlimit(psutil.RLIMIT_DATA)
    if soft == psutil.RLIM_INFINITY and not torch.cuda.is_available():  # CUDA reserves far more than it uses
        limit = before.data + UNTOUCHED + free_bytes(torch.device("cpu"))
        process.rlimit(psutil.RLIMIT_DATA, (limit, hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (soft, hard))
        if time.monotonic() - start > LONG_JOB or process.memory_info().rss - before.rss > MUCH_GROWN:
            release_freed_memory()
