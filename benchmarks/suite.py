"""Short searches on sixteen tables that the portfolio was not learned from, beside fixed models and FLAML.

Results are kept as the search benchmark's are.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import ecc
from benchmarks import search_peers
from benchmarks.measuring import table
from benchmarks.search import kept, searched
from ecc.data import Data
from ecc.io.text import percent

SECONDS = 45
SMALL = "limit.bytes=4096"
MOST_SVM_ROWS = 10_000


def names() -> list[str]:
    files = Path(os.environ["ECC_DATA"], "suite").glob("*-train.csv.gz")
    return sorted(file.name.removesuffix("-train.csv.gz") for file in files)


def files_of(name: str) -> list[Path]:
    return [Path(os.environ["ECC_DATA"], "suite", f"{name}-{part}.csv.gz") for part in ("train", "test")]


def load(name: str, **settings: Any) -> Data:
    train, test = files_of(name)
    return ecc.data.table(train, "label", test_path=test, **settings)


def ours(name: str, *limits: str) -> dict[str, Any]:
    train, test = files_of(name)
    words = "data=table", f"data.path={train}", f"data.test_path={test}", "data.label=label", *limits
    return kept(" ".join(["suite", name, *limits]), partial(searched, *words, seconds=SECONDS))


def fixed_models(name: str) -> list[float]:
    """Returns the test errors of LightGBM, and of the one of four models that errs least on the validation rows."""
    data = load(name)
    models = [
        LGBMClassifier(reg_lambda=1, verbose=-1),
        ExtraTreesClassifier(200, n_jobs=-1, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    ]
    if len(data.train) < MOST_SVM_ROWS:
        models.append(make_pipeline(StandardScaler(), SVC(C=10)))
    best = max(models, key=lambda model: model.fit(data.train.x, data.train.y).score(data.val.x, data.val.y))
    x = np.concatenate([data.train.x, data.val.x])
    y = np.concatenate([data.train.y, data.val.y])
    return [1 - model.fit(x, y).score(data.test.x, data.test.y) for model in (models[0], best)]


def peers(name: str) -> list[float]:
    flaml = kept(f"suite {name} flaml", lambda: search_peers.flaml(load(name), SECONDS))
    return [*kept(f"suite {name} fixed", partial(fixed_models, name)), flaml]


def rows() -> Iterator[list[str]]:
    all_errors = []
    for name in names():
        free = ours(name)
        small = ours(name, SMALL)
        all_errors.append([free["error_test"], small["error_test"], *peers(name)])
        yield [name, free["model"], small["model"], *map(percent, all_errors[-1])]
    yield ["**Mean**", "", "", *(percent(fmean(errors)) for errors in zip(*all_errors))]


def main() -> None:
    header = "Table", "Choice", "In 4 kB", "Ours", "Ours in 4 kB", "LightGBM", "Best of four", "FLAML"
    table(f"Test errors, with time={SECONDS} and seed 0.", header, rows())
