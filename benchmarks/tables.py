"""Fitting three tables, beside scikit-learn, intelex and LightGBM. All SVMs get the same encoded and scaled rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import torch
from sklearn import multiclass, svm

import ecc
from benchmarks.measuring import LABELS, duration, fastest, file, fitting, labels, table
from ecc.data import Data
from ecc.learners import RBF, SVC, Boosted, Rows
from ecc.learners.preprocessing import preprocessing

NAMES = "magic", "letter", "adult"
SHORT = 15  # seconds; a quicker fit takes three turns, and a slower one only one
Contender = tuple[Callable[[], Any], Callable[[Any], np.ndarray]]  # a fit, and its model's labels for the test rows


def load(name: str) -> Data:
    return ecc.data.table(file(f"{name}-train"), test_path=file(f"{name}-test"), label=LABELS[name], val=0)


def encoded(data: Data) -> list[np.ndarray]:
    x, y, test = map(torch.from_numpy, (data.train.x, data.train.y, data.test.x))
    stage = preprocessing(Rows(x, y, len(data.classes)), data.schema)
    return [stage.map(x).numpy(), stage.map(test).numpy()]


def contest(data: Data, learner: Any, peers: list[Contender]) -> list[str]:
    """Our time, and then how many times as long each peer takes; each with its test errors."""
    contenders = [(fitting(learner, data), partial(labels, x=data.test.x)), *peers]
    timed = [fastest(fit, 1) for fit, _ in contenders]
    seconds = [taken for taken, _ in timed]
    for _ in range(2):
        seconds = [min(own, fastest(fit, 1)[0]) if own < SHORT else own for own, (fit, _) in zip(seconds, contenders)]
    errors = [(answer(model) != data.test.y).sum() for (_, answer), (_, model) in zip(contenders, timed)]
    figures = duration(seconds[0]), *(f"{own / seconds[0]:.1f}×" for own in seconds[1:])
    return [f"{figure} ({wrong:,})" for figure, wrong in zip(figures, errors)]


def svc_rows() -> Iterator[list[str]]:
    from sklearnex.svm import SVC as IntelSVC

    for name in NAMES:
        x, test = encoded(data := load(name))
        for width in (1, 0.3):
            gamma = RBF(width=width).space(torch.from_numpy(x)).gamma
            own = [kind(C=10, gamma=gamma) for kind in (svm.SVC, IntelSVC)]
            machines = [*map(multiclass.OneVsRestClassifier, own), *(own if len(data.classes) > 2 else [])]
            peers = [
                (partial(one.fit, x, data.train.y), lambda model, test=test: model.predict(test)) for one in machines
            ]
            cells = contest(data, SVC(RBF(width=width)), peers)
            yield [name.title(), str(width), *cells, *["the same"] * (5 - len(cells))]


def boosted_rows() -> Iterator[list[str]]:
    ours = Boosted()
    for name in NAMES:
        x, test = encoded(data := load(name))
        alike = {
            "n_estimators": ours.rounds,
            "learning_rate": ours.lr,
            "num_leaves": ours.leaves,
            "reg_lambda": ours.l2,
        }
        alike |= {"min_child_samples": ours.min_leaf, "feature_fraction_bynode": ours.split_features}
        peer = lightgbm.LGBMClassifier(**alike, n_jobs=torch.get_num_threads(), verbose=-1)
        fit = partial(peer.fit, x, data.train.y)
        yield [name.title(), *contest(data, ours, [(fit, lambda model, test=test: model.predict(test))])]


def main() -> None:
    title = "`svc` with C=10: our time, and how many times as long each peer takes. In brackets, the test errors."
    header = "Table", "Width", "Ours", "scikit-learn, one against the rest", "intelex, likewise"
    table(title, (*header, "scikit-learn, by pairs", "intelex, by pairs"), svc_rows())
    table("`boosted` at its defaults, likewise.", ("Table", "Ours", "LightGBM"), boosted_rows())
