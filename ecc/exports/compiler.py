"""Compiling and running C on this machine."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ecc.errors import EccError

HARNESS = Path(__file__).with_name("harness.c")


def find_compiler() -> list[str] | None:
    candidates = [shlex.split(os.environ["CC"])] if os.environ.get("CC") else [["cc"], ["gcc"], ["clang"]]
    return next((command for command in candidates if shutil.which(command[0])), None)


def compiler() -> list[str]:
    if (found := find_compiler()) is None:
        raise EccError("This needs a C compiler, and none was found. Install gcc or clang, or set CC.")
    return found


def call(command: Sequence[str | Path], text: str = "") -> str:
    done = subprocess.run([*map(str, command)], input=text, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise EccError(f"{Path(command[0]).name} failed with status {done.returncode}: {done.stderr.strip()[-600:]}")
    return done.stdout


@cache
def fast_flags() -> list[str]:
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-fno-math-errno"]
    try:
        call([*compiler(), *flags, "-fsyntax-only", "-x", "c", "-"], "int unused;")
    except EccError:
        return ["-O3"]
    return flags


def machine() -> str:
    """What a measured time depends on."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]  # type: ignore[index]
    version = call([*compiler(), "--version"]).splitlines()[0]
    return f"{processor} ({platform.machine()}, {os.cpu_count()} cores), {version}, {' '.join(fast_flags())}"


@dataclass(frozen=True)
class Program:
    """A model linked to the harness."""

    folder: Path

    def labels(self, x: np.ndarray) -> np.ndarray:
        return np.array(self._run(x, "labels").split(), dtype=np.int64)

    def microseconds(self, x: np.ndarray) -> float:
        """Rows are shuffled, since a file sorted by class would make branches easy to predict."""
        return float(self._run(x[np.random.RandomState(0).permutation(len(x))[:4096]], "time"))

    def flash_bytes(self) -> int | None:
        """Code and constants when compiled for size, without libm. None where there is no `size` tool."""
        if not shutil.which("size"):
            return None
        small = ["-std=c99", "-Os", "-fno-asynchronous-unwind-tables", "-c"]
        call([*compiler(), *small, self.folder / "model.c", "-o", self.folder / "small.o"])
        text, data, *_ = call(["size", self.folder / "small.o"]).splitlines()[1].split()
        return int(text) + int(data)

    def _run(self, x: np.ndarray, mode: str) -> str:
        x.astype(np.float32).tofile(self.folder / "rows")
        return call([self.folder / "harness", self.folder / "rows", str(x.shape[1]), mode])


@contextmanager
def compiled(
    files: dict[str, str], function: str = "ecc_predict", flags: Sequence[str] | None = None
) -> Iterator[Program]:
    """`files` holds model.c and whatever it includes."""
    with TemporaryDirectory(prefix="ecc-") as scratch:
        folder = Path(scratch)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        options = ["-std=c99", *(fast_flags() if flags is None else flags), f"-DPREDICT={function}"]
        call([*compiler(), *options, folder / "model.c", HARNESS, "-o", folder / "harness", "-lm"])
        yield Program(folder)
