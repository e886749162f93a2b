"""Fitting and predicting on USPS, against the fastest peers at the same accuracy."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn import discriminant_analysis, multiclass, svm
from torch import nn

import ecc
from benchmarks.measuring import duration, fastest, fitting, labels, table
from ecc.data import Data
from ecc.learners import KNN, LDC, QDC, RBF, SVC, LeNet, Perceptron, Poly
from ecc.stages.hardware import linear

Row = tuple[str, ...]
SGD_STEPS = 5000  # timed, of 23 passes; every step costs the same


def peak() -> float:
    """FLOPs a second of the best float32 matrix product here."""
    a, b = torch.randn(2, 1024, 1024)
    return (
        2 * 1024**3 / min(fastest(product, 100)[0] for product in (lambda: linear(a, b), lambda: a.numpy() @ b.numpy()))
    )


def one_row_perceptron(x: np.ndarray, y: np.ndarray, degree: int) -> Callable[[np.ndarray], np.ndarray]:
    vectors, weights, bias, size = np.empty_like(x), np.zeros((len(x), 10)), np.zeros(10), 0
    for row, signs in zip(x, 2 * np.eye(10)[y] - 1):
        wrong = signs * ((vectors[:size] @ row) ** degree @ weights[:size] + bias) <= 0
        if wrong.any():
            vectors[size], weights[size] = row, signs * wrong
            bias, size = bias + weights[size], size + 1
    return lambda rows: ((rows @ vectors[:size].T) ** degree @ weights[:size] + bias).argmax(axis=1)


def one_sample_sgd(data: Data) -> None:
    """The 1989 training, in plain torch. The second layer is dense, which is quicker than gathering its planes."""
    layers = nn.Conv2d(1, 12, 5, 2, 2), nn.Conv2d(12, 12, 5, 2, 2), nn.Linear(192, 30), nn.Linear(30, 10)
    net = nn.Sequential(
        layers[0], nn.Tanh(), layers[1], nn.Tanh(), nn.Flatten(), layers[2], nn.Tanh(), layers[3], nn.Tanh()
    )
    optimiser = torch.optim.SGD(net.parameters(), lr=0.03)
    images, targets = torch.from_numpy(data.train.x).view(-1, 1, 1, 16, 16) * 2 - 1, 2 * torch.eye(10)[data.train.y] - 1
    for image, target in itertools.islice(zip(images, targets), SGD_STEPS):
        optimiser.zero_grad()
        (net(image) - target).square().mean().backward()
        optimiser.step()


def rows(data: Data, best: float) -> Iterator[Row]:
    import faiss
    from sklearnex.neighbors import KNeighborsClassifier
    from sklearnex.svm import SVC as IntelSVC

    x, y, test = data.train.x, data.train.y, data.test.x

    def row(task: str, peer: str, ours: tuple[float, Any], theirs: tuple[float, Any], flops: float = 0) -> Row:
        errors = [f"{(answers != data.test.y).sum()}" if answers is not None else "–" for _, answers in (ours, theirs)]
        share = f"{flops / ours[0] / best:.0%}" if flops else ""
        return (
            task,
            peer,
            duration(ours[0]),
            duration(theirs[0]),
            f"{theirs[0] / ours[0]:.1f}×",
            " / ".join(errors),
            share,
        )

    def our_fit(learner: Any, repeats: int = 7, seed: int = 0) -> tuple[float, np.ndarray]:
        seconds, model = fastest(fitting(learner, data, seed), repeats)
        return seconds, labels(model, test)

    def their_fit(estimator: Any, repeats: int = 7) -> tuple[float, np.ndarray]:
        return fastest(partial(estimator.fit, x, y), repeats)[0], estimator.predict(test)

    ours, machine = our_fit(SVC(RBF(4)), 3), fitting(SVC(RBF(4)), data)()
    plain, intel = (multiclass.OneVsRestClassifier(kind(C=10, gamma=1 / 32)) for kind in (svm.SVC, IntelSVC))
    yield row("`svc` fit", "scikit-learn, one against the rest", ours, their_fit(plain, 1))
    yield row("`svc` fit", "scikit-learn-intelex, one against the rest", ours, their_fit(intel, 3))
    predicted = fastest(lambda: labels(machine, test), 9), fastest(lambda: intel.predict(test), 9)
    yield row("`svc` predict", "scikit-learn-intelex", *predicted, len(test) * machine.ops().flops)

    nearest, index, neighbours = (
        fitting(KNN(), data)(),
        faiss.IndexFlatL2(256),
        KNeighborsClassifier(1, algorithm="brute").fit(x, y),
    )
    index.add(x)
    ours = fastest(lambda: labels(nearest, test), 9)
    for peer, search in (
        ("faiss, flat index", lambda: y[index.search(test, 1)[1][:, 0]]),
        ("scikit-learn-intelex", lambda: neighbours.predict(test)),
    ):
        yield row("`knnc` predict", peer, ours, fastest(search, 9))

    seconds, predict = fastest(partial(one_row_perceptron, x.astype(float), y, 3), 3)
    yield row(
        "`perceptron` fit", "one-row NumPy loop", our_fit(Perceptron(Poly(3), shuffle=False)), (seconds, predict(test))
    )

    linears = {
        solver: discriminant_analysis.LinearDiscriminantAnalysis(solver, shrinkage=0.1) for solver in ("lsqr", "eigen")
    }
    quadratics = {
        "svd": discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.04),
        "eigen": discriminant_analysis.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.5),
    }
    for name, learner, peers in (("ldc", LDC(0.1), linears), ("qdc", QDC(0.5), quadratics)):
        theirs, solver = min(((their_fit(peer), solver) for solver, peer in peers.items()), key=lambda pair: pair[0][0])
        yield row(f"`{name}` fit", f"scikit-learn, {solver} solver", our_fit(learner, 15), theirs, 2 * x.size * 256)

    sgd = fastest(partial(one_sample_sgd, data), 2)[0] * 23 * len(x) / SGD_STEPS
    seconds, answers = zip(*(our_fit(LeNet(), 2 if seed == 0 else 1, seed) for seed in range(3)))
    error = (np.array(answers) != data.test.y).mean()
    yield row(
        f"`lenet` to {error:.2%}, three seeds",
        "23 passes of one-sample SGD",
        (float(np.mean(seconds)), None),
        (sgd, None),
    )


def main() -> None:
    best = peak()
    title = f"On USPS with {torch.get_num_threads()} threads. The matrix-product peak is {best / 1e9:.0f} GFLOP/s."
    header = "Task", "Peer", "Ours", "Theirs", "Speed-up", "Test errors, ours / theirs", "Share of peak"
    table(title, header, rows(ecc.data.usps(val=0), best))
