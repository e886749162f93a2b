"""How time and memory grow. Each figure is a whole process: reading, training, scoring every split, and storing."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import ecc
from benchmarks.measuring import table

MNIST_MODELS = "knnc", "perceptron", "svc", "qdc", "lenet"
TABLE_MODELS = "ldc", "logistic", "tree", "forest model.trees=8", "boosted"


def cell(*words: str) -> str:
    with TemporaryDirectory() as store:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "ecc", "train", "device=cpu", f"store={store}", *words], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            return "failed"
        seconds = time.perf_counter() - start
        [run] = ecc.stored_runs(store)
        return f"{seconds:.0f} s, {usage.ru_maxrss / 2**20:.1f} GB, {run.error_test:.1%}"


def write_table(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 19)).round(3)
    frame = pd.DataFrame(x).add_prefix("x").assign(plant=random.choice(["north", "south", "east"], rows))
    frame.assign(label=np.where(x[:, 0] + x[:, 1] * x[:, 2] > random.normal(size=rows) / 2, "bad", "ok")).to_csv(
        path, index=False
    )


def main() -> None:
    sizes = {"6,000 rows": "data.per_class=600", "60,000": "data.per_class=null"}
    rows = (
        (f"`{model}`", *(cell(f"model={model}", "data=mnist", "data.val=0", size) for size in sizes.values()))
        for model in MNIST_MODELS
    )
    table("MNIST: time, peak memory and test error.", ("Model", *sizes), rows)
    with TemporaryDirectory() as folder:
        files = {f"{count:,} rows": Path(folder, f"{count}.csv") for count in (100_000, 1_000_000)}
        for path in files.values():
            write_table(path, int(path.stem))
        rows = (
            (
                f"`{model}`",
                *(
                    cell(*f"model={model}".split(), "data=table", f"data.path={path}", "data.label=label")
                    for path in files.values()
                ),
            )
            for model in TABLE_MODELS
        )
        table("A synthetic CSV of 20 columns.", ("Model", *files), rows)
