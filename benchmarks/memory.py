"""The memory of a search on sound, in all its processes together.

It runs for twenty minutes, or as `python -m benchmarks.memory SECONDS` says.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

import ecc
from benchmarks.measuring import table
from ecc.execution.memory import release_freed_memory

SECONDS = 1200
QUESTION = "jobs=2", "target=cortex-m4f", "limit.flash=32768", "limit.cycles=3000000"
PAUSE = 0.5  # seconds between samples
CAP = 8e9  # bytes, at which the search is ended before it takes the machine down
LEVEL_SHARE = 0.1  # a level is the median over this share of the time, since each trial has its rise and fall


@dataclass(frozen=True)
class Sample:
    seconds: float
    rss: int  # counts a page once for each process that has it
    pss: int  # counts it once


def sampled(command: list[str], folder: str) -> list[Sample]:
    """Runs the command to its end, and samples it with all its descendants."""
    samples = []
    start = time.monotonic()
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            usages = []
            for member in (process, *process.children(recursive=True)):
                with suppress(psutil.Error):  # a compiler that has just ended
                    usages.append(member.memory_full_info())
            rss = sum(usage.rss for usage in usages)
            pss = sum(usage.pss for usage in usages)
            samples.append(Sample(time.monotonic() - start, rss, pss))
            if rss > CAP:
                process.kill()  # its workers end with it
            time.sleep(PAUSE)
    if process.returncode:
        sys.exit(f"The search ended with status {process.returncode}, at {samples[-1].rss / 1e9:.1f} GB.")
    return samples


def row(samples: list[Sample], measure: str, seconds: float, data_bytes: int) -> list[str]:
    def level(until: float) -> float:
        since = until - LEVEL_SHARE * seconds
        return median(getattr(sample, measure) for sample in samples if since <= sample.seconds <= until)

    peak = max(getattr(sample, measure) for sample in samples)
    figures = level(seconds / 4), level(min(seconds, samples[-1].seconds)), peak
    return [measure.upper(), *(f"{figure / 1e9:.2f} GB" for figure in figures), f"{peak / data_bytes:.1f}×"]


def size_of_the_samples(path: Path) -> int:
    data = ecc.data.audio(path)
    return sum(split.x.nbytes for split in (data.train, data.val, data.test))


def main(seconds: float = SECONDS) -> None:
    path = Path(os.environ["ECC_DATA"], "keywords.zip").resolve()
    data_bytes = size_of_the_samples(path)
    release_freed_memory()
    words = ["search", "data=audio", f"data.path={path}", f"time={seconds:g}", *QUESTION]
    with TemporaryDirectory(prefix="ecc-") as folder:
        samples = sampled([sys.executable, "-m", "ecc", *words], folder)
    title = f"A search on {data_bytes / 1e6:.0f} MB of sound with {' '.join(QUESTION)}: all its processes together."
    header = "Sum of", f"At {seconds / 240:.3g} min", f"At {seconds / 60:.3g} min", "Peak", "Peak over the data"
    table(title, header, (row(samples, measure, seconds, data_bytes) for measure in ("pss", "rss")))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
