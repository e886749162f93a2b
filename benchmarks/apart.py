"""Doing one measurement in a process of its own, whose memory is watched."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

import psutil

from ecc.execution.memory import reuse_freed_memory

T = TypeVar("T")
CAP = 6e9  # bytes
PAUSE = 0.05  # seconds between looks at its memory


def apart(work: Callable[[], T]) -> tuple[T | None, int]:
    """Returns what `work` gives, or None if it was ended at the cap, and the most memory that it was seen to hold."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(work, sender))
    process.start()
    sender.close()  # so that the pipe ends if the process fails
    peak = 0
    try:
        while peak <= CAP and not receiver.poll(PAUSE):
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        return receiver.recv() if peak <= CAP else None, peak
    finally:
        process.kill()
        process.join()


def _answer(work: Callable[[], object], sender: Connection) -> None:
    reuse_freed_memory()  # as the command line does, for ours and the peers alike
    sender.send(work())
