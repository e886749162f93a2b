"""All of MNIST on a GPU, against two cores of the same machine."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import ecc
from benchmarks.measuring import duration, fastest, fitting, labels, table
from ecc.data import Data
from ecc.learners import KNN, QDC, SVC, LeNet, Perceptron
from ecc.stages.hardware import full_precision


def fit_and_predict(learner: Any, data: Data, device: str) -> np.ndarray:
    return labels(fitting(learner, data, device=device)(), data.test.x)


def rows(data: Data) -> Iterator[tuple[str, ...]]:
    for name, learner in {
        "knnc": KNN(),
        "perceptron": Perceptron(),
        "svc": SVC(),
        "qdc": QDC(),
        "lenet": LeNet(),
    }.items():
        (host, expected), (card, found) = (
            fastest(partial(fit_and_predict, learner, data, device), repeats)
            for device, repeats in (("cpu", 1), ("cuda", 2))
        )
        yield f"`{name}`", duration(host), duration(card), f"{host / card:.1f}×", f"{(expected == found).mean():.2%}"


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU here, so there is nothing to measure.")
    torch.set_num_threads(2)
    with full_precision():
        title = f"Fitting all of MNIST and predicting its test rows, on {torch.cuda.get_device_name()}."
        table(title, ("Model", "Two cores", "GPU", "Speed-up", "Same labels"), rows(ecc.data.mnist(val=0)))
