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

from ecc.errors import EccError, require

HARNESS = Path(__file__).with_name("harness.c")
# Every build whose size is measured has these. The last is GCC's default, which a project's -std=c11 would turn off.
CODE_FLAGS = "-ffunction-sections", "-fdata-sections", "-ffp-contract=fast"
FOR_SIZE = "-Os", "-fno-asynchronous-unwind-tables"  # where there is no target


def find_compiler() -> list[str] | None:
    """$CC may be a path with spaces or backslashes in it, or a command with options."""
    given = os.environ.get("CC", "").strip()
    candidates = [[given], shlex.split(given.replace("\\", "\\\\"))] if given else [["cc"], ["gcc"], ["clang"]]
    return next((command for command in candidates if shutil.which(command[0])), None)


def obstacle() -> str | None:
    """Why C cannot be run here, if it cannot."""
    if (found := find_compiler()) is None:
        return "no C compiler was found (install gcc or clang, or set CC)"
    return None if _builds_for_here(*found) else f"{Path(found[0]).name} does not build programs for this machine"


@cache
def _builds_for_here(*command: str) -> bool:
    with TemporaryDirectory(prefix="ecc-") as scratch, suppress(EccError, OSError):
        source = '#include <stdio.h>\nint main(void) { return puts("here") < 0; }'
        call([*command, "-x", "c", "-", "-o", Path(scratch, "probe")], source)
        return call([Path(scratch, "probe")]).strip() == "here"
    return False


def compiler() -> list[str]:
    require(not (cause := obstacle()), f"This needs a C compiler for this machine, but {cause}.")
    return find_compiler() or []


def call(command: Sequence[str | Path], text: str = "", folder: Path | None = None) -> str:
    words = [*map(str, command)]
    done = subprocess.run(words, input=text, capture_output=True, text=True, errors="replace", cwd=folder)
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

    def answers(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Labels and scores."""
        return self.labels(x), np.array(self._run(x, "scores").split(), dtype=np.float32).reshape(len(x), -1)

    def pushed(self, readings: np.ndarray) -> np.ndarray:
        """The label of each window in a stream of readings × channels."""
        return np.array(self._run(readings, "pushed").split(), dtype=np.int64)

    def microseconds(self, x: np.ndarray) -> float:
        """Rows are shuffled, since a file sorted by class would make branches easy to predict."""
        return float(self._run(x[np.random.RandomState(0).permutation(len(x))[:4096]], "time"))

    def flash_bytes(self) -> int | None:
        """Code and constants when compiled for size, without libm. None where there is no `size` tool."""
        if not shutil.which("size"):
            return None
        small = ["-std=c99", *FOR_SIZE, *CODE_FLAGS, "-c"]
        call([*compiler(), *small, self.folder / "model.c", "-o", self.folder / "small.o"])
        text, data, *_ = call(["size", self.folder / "small.o"]).splitlines()[1].split()
        return int(text) + int(data)

    def _run(self, x: np.ndarray, mode: str) -> str:
        x.astype(np.float32).tofile(self.folder / "rows")
        return call([self.folder / "harness", self.folder / "rows", str(x.shape[1]), mode])


@contextmanager
def compiled(files: dict[str, str], prefix: str = "ecc", flags: Sequence[str] | None = None) -> Iterator[Program]:
    """`files` holds model.c and whatever it includes. Only a model with our header can give scores."""
    with TemporaryDirectory(prefix="ecc-") as scratch:
        folder = Path(scratch)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        options = ["-std=c99", *(fast_flags() if flags is None else flags), f"-DPREDICT={prefix}_predict"]
        if "model.h" in files:
            options += [f"-I{folder}", f"-DSCORES={prefix}_scores", f"-DCLASSES={prefix.upper()}_N_CLASSES"]
            options += [f"-DPUSH={prefix}_push"] * (f"int {prefix}_push(" in files["model.h"])
        call([*compiler(), *options, folder / "model.c", HARNESS, "-o", folder / "harness", "-lm"])
        yield Program(folder)
