"""This checkout against the first release, which is taken from the git history. Each fit has a process of its own."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.measuring import duration, table

RELEASE, ROOT = "8cf1853", Path(__file__).parents[1]
TASKS = [
    ("`lenet` on USPS, mean of three seeds", "lenet", "usps", range(3)),
    ("`svc` on all of MNIST", "svc", "mnist", [0]),
]


def trained(checkout: Path, model: str, data: str, seed: int) -> tuple[float, float]:
    """The fit's seconds, and the test error."""
    with TemporaryDirectory() as store:
        words = f"model={model}", f"data={data}", "data.val=0", f"seed={seed}", f"store={store}", "device=cpu"
        subprocess.run([sys.executable, "train.py", *words], cwd=checkout, check=True, capture_output=True)
        [result] = (json.loads(path.read_text()) for path in Path(store).glob("*/*/result.json"))
    return result["fit_seconds"], result["error_test"]


def rows(released: Path) -> Iterator[tuple[str, ...]]:
    for title, model, data, seeds in TASKS:
        turns = [[trained(checkout, model, data, seed) for checkout in (ROOT, released)] for seed in seeds]
        (ours, error), (theirs, their_error) = ([*map(fmean, zip(*own))] for own in zip(*turns))
        yield title, duration(ours), duration(theirs), f"{theirs / ours:.1f}×", f"{error:.2%} / {their_error:.2%}"


def main() -> None:
    with TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        table(
            f"Against commit {RELEASE}.",
            ("Fit", "Now", "Then", "Speed-up", "Test error, now / then"),
            rows(Path(folder)),
        )
