"""Fitting tables, beside scikit-learn, intelex and LightGBM. All SVMs get the same encoded and scaled rows.

Each contender has a process of its own, so that none inherits another's heap, and its peak memory can be told.
"""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import median
from typing import Any

import lightgbm
import numpy as np
import torch
from sklearn import multiclass, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ecc
from benchmarks import suite
from benchmarks.apart import CAP, apart
from benchmarks.measuring import LABELS, duration, fastest, file, fitting, in_turns, labels, table
from ecc.data import Data
from ecc.learners import RBF, SVC, Boosted, Rows
from ecc.learners.preprocessing import preprocessing

NAMES = "magic", "letter", "adult"
LIBRARIES = "sklearn", "sklearnex"
SHORT = 15  # seconds; a quicker fit is timed three times, and a slower one only once
MANY_ROWS = 10_000  # a table of the suite with more is timed only once
Contender = tuple[Callable[[], Any], Callable[[Any], np.ndarray]]  # a fit, and its model's labels for the test rows
Entry = Callable[[Data], Contender]


@dataclass(frozen=True)
class Figures:
    seconds: float
    errors: int


def load(name: str) -> Data:
    return ecc.data.table(file(f"{name}-train"), test_path=file(f"{name}-test"), label=LABELS[name], val=0)


def encoded(data: Data) -> list[np.ndarray]:
    x, y, test = map(torch.from_numpy, (data.train.x, data.train.y, data.test.x))
    stage = preprocessing(Rows(x, y, len(data.classes)), data.schema)
    return [stage.map(x).numpy(), stage.map(test).numpy()]


def figures_of(entry: Entry, name: str) -> Figures:
    data = load(name)
    fit, answer = entry(data)
    seconds, model = fastest(fit, 1)
    if seconds < SHORT:
        seconds = min(seconds, fastest(fit, 2)[0])
    return Figures(seconds, int((answer(model) != data.test.y).sum()))


def contest(name: str, entries: list[Entry]) -> list[str]:
    """Returns our time, and how many times as long each peer takes; each with its test errors and peak memory."""
    outcomes = [apart(partial(figures_of, entry, name)) for entry in entries]
    first = outcomes[0][0]
    cells: list[str] = []
    for figures, peak in outcomes:
        if figures is None:
            cells.append(f"ended at {CAP / 1e9:g} GB")
            continue
        time = f"{figures.seconds / first.seconds:.1f}×" if cells and first else duration(figures.seconds)
        cells.append(f"{time} ({figures.errors:,}; {peak / 1e9:.1f} GB)")
    return cells


def ours(learner: Any, data: Data) -> Contender:
    return fitting(learner, data), partial(labels, x=data.test.x)


def svm_peer(library: str, by_pairs: bool, width: float, data: Data) -> Contender:
    x, test = encoded(data)
    machine = importlib.import_module(f"{library}.svm").SVC(
        C=10, gamma=RBF(width=width).space(torch.from_numpy(x)).gamma
    )
    machine = machine if by_pairs else multiclass.OneVsRestClassifier(machine)
    return partial(machine.fit, x, data.train.y), lambda model: model.predict(test)


def lightgbm_peer(like: Boosted, data: Data) -> Contender:
    x, test = encoded(data)
    peer = lightgbm.LGBMClassifier(
        n_estimators=like.rounds,
        learning_rate=like.lr,
        num_leaves=like.leaves,
        reg_lambda=like.l2,
        min_child_samples=like.min_leaf,
        feature_fraction_bynode=like.split_features,
        n_jobs=torch.get_num_threads(),
        verbose=-1,
    )
    return partial(peer.fit, x, data.train.y), lambda model: model.predict(test)


def svc_rows() -> Iterator[list[str]]:
    for name in NAMES:
        pairings = (False, True) if len(load(name).classes) > 2 else (False,)
        for width, by_pairs in product((1, 0.3), pairings):
            peers = [partial(svm_peer, library, by_pairs, width) for library in LIBRARIES]
            cells = contest(name, [partial(ours, SVC(RBF(width=width), pairs=by_pairs)), *peers])
            yield [name.title(), str(width), "by pairs" if by_pairs else "against the rest", *cells]


def small_rows() -> Iterator[list[str]]:
    """Times `svc` on the suite's tables, in turns and in this process. Both sides standardise their rows themselves."""
    all_ratios = []
    for name in suite.names():
        data = suite.load(name, val=0)
        contenders = [scaling_peer(data), ours(SVC(pairs=True), data), ours(SVC(), data)]
        turns, repeats = (1, 1) if len(data.train) > MANY_ROWS else (2, 3)
        timed = in_turns([fit for fit, _ in contenders], turns, repeats)
        errors = [int((answer(model) != data.test.y).sum()) for (_, answer), (_, model) in zip(contenders, timed)]
        all_ratios.append([timed[0][0] / seconds for seconds, _ in timed[1:]])
        cells = [duration(timed[0][0]), *(f"{ratio:.1f}×" for ratio in all_ratios[-1])]
        yield [name, *(f"{cell} ({count:,})" for cell, count in zip(cells, errors))]
    yield ["**Median**", "", *(f"{median(ratios):.1f}×" for ratios in zip(*all_ratios))]


def scaling_peer(data: Data) -> Contender:
    """Returns scikit-learn's SVC behind its scaler. The suite's tables hold only numbers."""
    gamma = RBF().space(torch.from_numpy(encoded(data)[0])).gamma
    peer = make_pipeline(StandardScaler(), svm.SVC(C=10, gamma=gamma))
    return partial(peer.fit, data.train.x, data.train.y), lambda model: model.predict(data.test.x)


def boosted_rows() -> Iterator[list[str]]:
    for name in NAMES:
        yield [name.title(), *contest(name, [partial(ours, Boosted()), partial(lightgbm_peer, Boosted())])]


def main() -> None:
    title = (
        "`svc` with C=10: our time, and how many times as long each peer takes. In brackets, test errors and memory."
    )
    table(title, ("Table", "Width", "Machines", "Ours", "scikit-learn", "intelex"), svc_rows())
    small_header = "Table", "scikit-learn", "Ours by pairs", "Ours, one against the rest"
    table("`svc` with C=10 on the suite: scikit-learn's time, and our speed-ups.", small_header, small_rows())
    table("`boosted` at its defaults, likewise.", ("Table", "Ours", "LightGBM"), boosted_rows())
