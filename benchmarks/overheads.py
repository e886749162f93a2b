"""What the command line costs beyond training, as whole processes."""

import subprocess
import sys
import time
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import ecc
from benchmarks.measuring import duration, fastest, table


def rows(folder: str) -> Iterator[tuple[str, str, str]]:
    def seconds(*words: str, repeats: int = 1, status: int = 0) -> float:
        taken, done = fastest(
            lambda: subprocess.run([sys.executable, *words], cwd=folder, capture_output=True), repeats
        )
        assert done.returncode == status, done.stderr
        return taken

    def first_result(*words: str) -> float:
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout and any(line.startswith("[1/") for line in process.stdout)
            process.kill()
            return time.perf_counter() - start

    def row(name: str, taken: float) -> tuple[str, str, str]:
        return name, duration(taken), f"{taken / torch_import:.2g}×"

    torch_import = seconds("-c", "import torch", repeats=3)
    train = "-m", "ecc", "train"
    yield row("`--help`", seconds(*train, "--help", repeats=3))
    yield row("A mistyped key", seconds(*train, "model.shrinkge=1", repeats=3, status=1))
    yield row("One `ldc` run on the digits", alone := seconds(*train, "store=alone", "force=true", repeats=2))
    sweep = *train, "-m", "model=ldc,fisherc,knnc,perceptron", "data.per_class=10,20,40,60,80"
    yield row("A 300-job sweep, until its first result", first_result(*sweep, "seed=range(15)", "store=begun"))
    whole = seconds(*sweep, "seed=range(15)")
    training = sum(run.fit_seconds for run in ecc.stored_runs(f"{folder}/outputs/runs"))
    yield row("Each further job of 300, less its training", (whole - alone - training) / 299)
    yield row("That sweep again, finished", seconds(*sweep, "seed=range(15)", repeats=3))
    seconds(*sweep, "seed=range(50)")
    yield row("`evaluate` on 1,000 runs", seconds("-m", "ecc", "evaluate", repeats=3))


def main() -> None:
    with TemporaryDirectory() as folder:
        table("Overheads.", ("Command", "Time", "Against `import torch`"), rows(folder))
