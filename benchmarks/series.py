"""Short searches on twelve sets of series that the portfolio was not learned from, beside aeon's MiniRocket.

Results are kept as the search benchmark's are.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.measuring import table
from benchmarks.search import kept, searched
from ecc.io.text import percent

SECONDS = 45
SMALL = "target=cortex-m0plus", "limit.flash=16000"


def names() -> list[str]:
    return sorted(file.name.removesuffix("-train.npz") for file in _folder().glob("*-train.npz"))


def _folder() -> Path:
    return Path(os.environ["ECC_DATA"], "series")


def ours(name: str, *limits: str) -> dict[str, Any]:
    files = f"data.path={_folder() / name}-train.npz", f"data.test_path={_folder() / name}-test.npz"
    return kept(" ".join(["series", name, *limits]), partial(searched, "data=signal", *files, *limits, seconds=SECONDS))


def minirocket(name: str) -> float:
    from aeon.classification.convolution_based import MiniRocketClassifier

    train, test = (np.load(_folder() / f"{name}-{part}.npz") for part in ("train", "test"))
    model = MiniRocketClassifier(random_state=0, n_jobs=-1).fit(train["x"], train["y"])
    return float((model.predict(test["x"]) != test["y"]).mean())


def rows() -> Iterator[list[str]]:
    all_errors = []
    for name in names():
        small = ours(name, *SMALL)
        peer = kept(f"series {name} minirocket", partial(minirocket, name))
        all_errors.append([ours(name)["error_test"], small["error_test"], peer])
        yield [name, *map(percent, all_errors[-1]), f"{small['flash']:,.0f}", f"{small['ram']:,.0f}"]
    yield ["**Mean**", *(percent(fmean(errors)) for errors in zip(*all_errors)), "", ""]


def main() -> None:
    header = "Set", "Ours", "Ours on the M0+", "MiniRocket", "Flash", "RAM"
    table(f"Test errors, with time={SECONDS} and seed 0.", header, rows())
