"""Each family on MNIST, and a sweep, on a GPU against two cores of the same machine. It fails where labels disagree."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import ecc
from benchmarks import stacks
from benchmarks.measuring import duration, fastest, fitting, labels, table
from ecc import learners
from ecc.data import Data
from ecc.stages import Chain
from ecc.stages.hardware import full_precision, pick_device
from ecc.stages.saving import on_host

# With each learner, the least share of labels on which both devices' models agree. Descent magnifies rounding, so two
# networks agree only as two seeds do. Few epochs and trees keep the two cores' part to a few minutes.
EXACT = 0.9995
DESCENT = 0.93
MODELS = {
    "`ldc`": (learners.LDC(), EXACT),
    "`qdc`": (learners.QDC(), EXACT),
    "`knnc`": (learners.KNN(), 1),
    "`perceptron`": (learners.Perceptron(), EXACT),
    "`svc`": (learners.SVC(), EXACT),
    "`svc` by pairs": (learners.SVC(pairs=True), EXACT),
    "`ridge`": (learners.Ridge(), EXACT),
    "`loglc`, 50 steps": (learners.LogLC(max_steps=50), DESCENT),
    "`logistic`, 5 epochs": (learners.Logistic(epochs=5), DESCENT),
    "`mlp`, 512 units, 5 epochs": (learners.MLP(512, epochs=5), DESCENT),
    "`lenet`, 3 epochs": (learners.LeNet(epochs=3), DESCENT),
    "`convnet`, 3 epochs": (learners.ConvNet(epochs=3), DESCENT),
    "`convnet` with blocks and crops, 1 epoch": (learners.ConvNet(blocks=1, crops=0.08, epochs=1), DESCENT),
    "`protonn`, 3 epochs": (learners.ProtoNN(epochs=3), DESCENT),
    "`extra_trees`, 8 trees, on the host": (learners.ExtraTrees(trees=8), 1),
    "`boosted`, 3 rounds, on the host": (learners.Boosted(rounds=3), EXACT),
}
SWEEP = [learners.MLP(mlp.hidden, lr=mlp.lr, epochs=5) for mlp in stacks.SWEEP]
SAME_MODEL = 0.9998  # of one model's labels on both devices; a near tie may round either way


def fit_and_predict(learner: Any, data: Data, device: Any) -> tuple[Chain, np.ndarray]:
    model = fitting(learner, data, device=device)()
    return model, labels(model, data.test.x)


def rows(data: Data, device: Any, shortfalls: list[str]) -> Iterator[tuple[str, ...]]:
    """Yields the table's rows. First calls load code, so the CPU starts on the digits, and the GPU has two turns."""
    digits = ecc.data.digits()
    for name, (learner, least_share) in MODELS.items():
        fit_and_predict(learner, digits, "cpu")
        host, (_, expected) = fastest(partial(fit_and_predict, learner, data, "cpu"), 1)
        card, (model, predicted) = fastest(partial(fit_and_predict, learner, data, device), 2)
        moved = (labels(on_host(model), data.test.x) == predicted).mean()
        apart = (expected == predicted).mean()
        if moved < SAME_MODEL or apart < least_share:
            shortfalls.append(f"{name} does not give the CPU's labels.")
        yield name, duration(host), duration(card), f"{host / card:.1f}×", f"{moved:.2%}", f"{apart:.2%}"

    sweep = partial(stacks.swept, data, [(SWEEP, stacks.SEEDS)])
    host, errors = fastest(sweep, 1)
    card, card_errors = fastest(partial(sweep, device), 2)
    if len(card_errors) < len(errors) or abs(np.mean(errors) - np.mean(card_errors)) > 0.01:
        shortfalls.append("The sweep does not give the CPU's errors.")
    yield f"A sweep of {len(errors)} MLPs, 5 epochs", duration(host), duration(card), f"{host / card:.1f}×", "–", "–"


def main() -> None:
    pick_device("cuda")
    torch.set_num_threads(2)
    title = f"Fitting all of MNIST and predicting its test rows, on {torch.cuda.get_device_name()}."
    header = "Model", "Two cores", "GPU", "Speed-up", "Same labels from one model", "From a model trained on each"
    shortfalls: list[str] = []
    with full_precision():
        table(title, header, rows(ecc.data.mnist(val=0), "cuda", shortfalls))
    if shortfalls:
        raise SystemExit("\n".join(shortfalls))
