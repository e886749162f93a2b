"""Doing one job, here or in a launcher's worker, so that whatever goes wrong is a recorded outcome."""

import ctypes
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from ecc.cli.main import explain
from ecc.cli.plan import Job
from ecc.errors import NotApplicable
from ecc.io.text import count, percent
from ecc.learners.shared import SharedWork
from ecc.runs.store import PlannedRun
from ecc.runs.training import train
from ecc.stages.hardware import free_bytes, pick_device

DIED = "It did not finish: its process was killed, perhaps for lack of memory, or is still running."
LONG_JOB = 5  # seconds; after a shorter one, faulting freed memory in again would cost too much


@dataclass(frozen=True)
class Outcome:
    kind: str  # trained, reused, skipped, failed, or stopped by Ctrl-C
    detail: str = ""

    @classmethod
    def of(cls, error: BaseException, job: Job) -> "Outcome":
        return cls("skipped" if isinstance(error, NotApplicable) and job.experiment else "failed", explain(error))


def attempt(job: Job, slot: PlannedRun, progress: Callable[[float], None] = lambda done: None) -> Outcome:
    config, start = job.config, time.perf_counter()
    if not config["force"] and slot.finished():  # as another job's member, or by another sweep
        return Outcome("reused")
    slot.record_failure("failed", DIED)  # stays only if nothing gets to replace it
    try:
        run = train(slot, pick_device(config["device"]), SharedWork(), config["force"], job.command, progress)
    except KeyboardInterrupt:
        slot.clear_failure()
        raise
    except (Exception, SystemExit) as error:
        if os.environ.get("HYDRA_FULL_ERROR"):
            traceback.print_exc()
        outcome = Outcome.of(error, job)
        slot.record_failure(outcome.kind, outcome.detail)
        return outcome
    finally:
        if time.perf_counter() - start > LONG_JOB:
            _return_memory()
    slot.clear_failure()
    errors = f"validation {percent(run.error_val)}, " * bool(run.n_val) + f"test {percent(run.error_test)}"
    warning = f" Warning: {run.result['facts']['warning']}" if "warning" in run.result["facts"] else ""
    return Outcome("trained", f"{errors}, {count(run.flops)} FLOPs, {time.perf_counter() - start:.1f} s{warning}")


def _return_memory() -> None:
    """Hands the blocks that `manage_memory` keeps back to the system, for other workers."""
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def manage_memory() -> None:
    """On Linux: reuse freed blocks, and have a job that outgrows memory fail, before the system kills the sweep."""
    if sys.platform != "linux":
        return
    import resource

    with suppress(OSError, AttributeError):
        # glibc hands large blocks back at once, and faulting them in again can cost more than the arithmetic.
        libc, trim_threshold, mmap_max = ctypes.CDLL(None), -1, -4
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**28)
    # CUDA reserves far more address space than it uses.
    if not torch.cuda.is_available() and resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
        with suppress(OSError, IndexError, ValueError):
            held = int(Path("/proc/self/status").read_text().partition("VmData:")[2].split()[0]) * 1024
            unused = 2**31  # allocators and thread pools reserve about this much that they never touch
            limit = held + unused + free_bytes(torch.device("cpu"))
            resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))
