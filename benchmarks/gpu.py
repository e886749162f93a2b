"""All of MNIST on a GPU, against two cores of the same machine. It fails where labels or speed fall short."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import ecc
from benchmarks.measuring import duration, fastest, fitting, labels, table
from ecc.data import Data
from ecc.learners import KNN, QDC, SVC, LeNet, Perceptron
from ecc.stages import Chain
from ecc.stages.hardware import full_precision

# With each learner: the least speed-up, and the least share of labels on which both devices' models agree.
# Descent magnifies rounding, so two networks agree only as two seeds do.
MODELS = {
    "knnc": (KNN(), 20, 1),
    "perceptron": (Perceptron(), 20, 0.9995),
    "svc": (SVC(), 20, 0.9995),
    "qdc": (QDC(), 0, 0.9995),
    "lenet": (LeNet(), 0, 0.98),
}
SAME_MODEL = 0.9998  # of one model's labels on both devices; a near tie may round either way


def fit_and_predict(learner: Any, data: Data, device: str) -> tuple[Chain, np.ndarray]:
    model = fitting(learner, data, device=device)()
    return model, labels(model, data.test.x)


def rows(data: Data, device: str, shortfalls: list[str]) -> Iterator[tuple[str, ...]]:
    for name, (learner, least_speed_up, least_share) in MODELS.items():
        host, (_, expected) = fastest(partial(fit_and_predict, learner, data, "cpu"), 1)
        card, (model, found) = fastest(partial(fit_and_predict, learner, data, device), 2)
        moved, apart = (labels(model.cpu(), data.test.x) == found).mean(), (expected == found).mean()
        if host / card < least_speed_up:
            shortfalls.append(f"{name} is under {least_speed_up} times as fast as on two cores.")
        if moved < SAME_MODEL or apart < least_share:
            shortfalls.append(f"{name} does not give the CPU's labels.")
        yield f"`{name}`", duration(host), duration(card), f"{host / card:.1f}×", f"{moved:.2%}", f"{apart:.2%}"


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU here, so there is nothing to measure.")
    torch.set_num_threads(2)
    title = f"Fitting all of MNIST and predicting its test rows, on {torch.cuda.get_device_name()}."
    header = "Model", "Two cores", "GPU", "Speed-up", "Same labels from one model", "From a model trained on each"
    shortfalls: list[str] = []
    with full_precision():
        table(title, header, rows(ecc.data.mnist(val=0), "cuda", shortfalls))
    if shortfalls:
        raise SystemExit("\n".join(shortfalls))
