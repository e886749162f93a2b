"""Fitting and predicting on USPS, against the fastest peers at the same accuracy."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn import multiclass, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from torch import nn

import ecc
from benchmarks.measuring import duration, fastest, fitting, in_turns, labels, table
from ecc.data import Data
from ecc.learners import KNN, LDC, QDC, RBF, SVC, LeNet, Perceptron, Poly
from ecc.stages.hardware import linear
from ecc.stages.search import Sketch

Row = tuple[str, ...]
Timed = tuple[float, Any]  # seconds, and the test rows' labels
SGD_STEPS = 3000  # timed for each seed, of 23 passes; every step costs the same


def peak() -> float:
    """Returns the FLOPs a second of the best float32 matrix product here."""
    a, b = torch.randn(2, 1024, 1024)
    return (
        2 * 1024**3 / min(fastest(product, 100)[0] for product in (lambda: linear(a, b), lambda: a.numpy() @ b.numpy()))
    )


def one_row_perceptron(x: np.ndarray, y: np.ndarray, degree: int) -> Callable[[np.ndarray], np.ndarray]:
    vectors = np.empty_like(x)
    weights = np.zeros((len(x), 10))
    bias = np.zeros(10)
    size = 0
    for row, signs in zip(x, 2 * np.eye(10)[y] - 1):
        wrong = signs * ((vectors[:size] @ row) ** degree @ weights[:size] + bias) <= 0
        if wrong.any():
            vectors[size] = row
            weights[size] = signs * wrong
            bias = bias + weights[size]
            size += 1
    return lambda rows: ((rows @ vectors[:size].T) ** degree @ weights[:size] + bias).argmax(axis=1)


def one_sample_sgd(data: Data, steps: int) -> None:
    """Trains as in 1989, in plain torch. The second layer is dense, which is quicker than gathering its planes."""
    layers = nn.Conv2d(1, 12, 5, 2, 2), nn.Conv2d(12, 12, 5, 2, 2), nn.Linear(192, 30), nn.Linear(30, 10)
    net = nn.Sequential(
        layers[0], nn.Tanh(), layers[1], nn.Tanh(), nn.Flatten(), layers[2], nn.Tanh(), layers[3], nn.Tanh()
    )
    optimiser = torch.optim.SGD(net.parameters(), lr=0.03)
    images = torch.from_numpy(data.train.x).view(-1, 1, 1, 16, 16) * 2 - 1
    targets = 2 * torch.eye(10)[data.train.y] - 1
    for image, target in itertools.islice(zip(images, targets), steps):
        optimiser.zero_grad()
        (net(image) - target).square().mean().backward()
        optimiser.step()


class Comparisons:
    def __init__(self, data: Data, best: float) -> None:
        self.data = data
        self.best = best
        self.x = data.train.x
        self.y = data.train.y
        self.test = data.test.x

    def row(self, task: str, peer: str, ours: Timed, theirs: Timed, flops: float) -> Row:
        """Returns one row of the table. `flops` are those of our matrix products that the result needs."""
        errors = " / ".join(
            "–" if predicted is None else f"{(predicted != self.data.test.y).sum()}" for _, predicted in (ours, theirs)
        )
        speed_up = f"{theirs[0] / ours[0]:.1f}×"
        share = f"{flops / ours[0] / self.best:.0%}"
        return task, peer, duration(ours[0]), duration(theirs[0]), speed_up, errors, share

    def fits(self, learner: Any, peers: list[Any], turns: int, repeats: int = 1) -> list[Timed]:
        works = [fitting(learner, self.data), *(partial(peer.fit, self.x, self.y) for peer in peers)]
        (seconds, model), *theirs = in_turns(works, turns, repeats)
        return [(seconds, labels(model, self.test)), *((taken, peer.predict(self.test)) for taken, peer in theirs)]

    def svc(self) -> Iterator[Row]:
        from sklearnex.svm import SVC as IntelSVC

        plain, intel = (multiclass.OneVsRestClassifier(kind(C=10, gamma=1 / 32)) for kind in (svm.SVC, IntelSVC))
        machine = fitting(SVC(RBF(4)), self.data)()
        ours, *theirs = self.fits(SVC(RBF(4)), [plain, intel], 3)
        for peer, timed in zip(("scikit-learn", "scikit-learn-intelex"), theirs):
            yield self.row("`svc` fit", f"{peer}, one against the rest", ours, timed, len(self.x) * machine.ops().flops)
        predicted = in_turns([partial(labels, machine, self.test), partial(intel.predict, self.test)], 5, 5)
        yield self.row("`svc` predict", "scikit-learn-intelex", *predicted, len(self.test) * machine.ops().flops)

    def knnc(self) -> Iterator[Row]:
        import faiss
        from sklearnex.neighbors import KNeighborsClassifier

        def flat_index() -> Callable[[], np.ndarray]:
            index = faiss.IndexFlatL2(256)
            index.add(self.x)
            return lambda: self.y[index.search(self.test, 1)[1][:, 0]]

        fit = fitting(KNN(), self.data)
        intel = KNeighborsClassifier(1, algorithm="brute").fit(self.x, self.y)
        peers = {"faiss, flat index": flat_index(), "scikit-learn-intelex": partial(intel.predict, self.test)}
        ours, *theirs = in_turns([partial(labels, fit(), self.test), *peers.values()], 5, 5)
        sketched = 2 * len(self.test) * Sketch(torch.from_numpy(self.x)).vectors.numel()
        for peer, timed in zip(peers, theirs):
            yield self.row("`knnc` predict", peer, ours, timed, sketched)
        once = in_turns([lambda: labels(fit(), self.test), lambda: flat_index()()], 3, 3)
        yield self.row("`knnc` fit, then one predict", "faiss, flat index", *once, sketched)

    def perceptron(self) -> Iterator[Row]:
        learner = Perceptron(Poly(3), shuffle=False)
        works = [fitting(learner, self.data), partial(one_row_perceptron, self.x.astype(float), self.y, 3)]
        (ours, model), (theirs, predict) = in_turns(works, 4, 3)
        support = learner.online(range(10), "cpu").partial_fit(self.x, self.y).support
        flops = 2 * 256 * sum(len(self.x) - 1 - place for place in support)
        timed = (ours, labels(model, self.test)), (theirs, predict(self.test))
        yield self.row("`perceptron` fit", "one-row NumPy loop", *timed, flops)

    def gaussians(self) -> Iterator[Row]:
        linears = [LinearDiscriminantAnalysis(solver, shrinkage=0.1) for solver in ("lsqr", "eigen")]
        quadratics = [
            QuadraticDiscriminantAnalysis(solver="svd", reg_param=0.04),
            QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.5),
        ]
        for name, learner, peers in (("ldc", LDC(0.1), linears), ("qdc", QDC(0.5), quadratics)):
            ours, *theirs = self.fits(learner, peers, 4, 3)
            peer, timed = min(zip(peers, theirs), key=lambda pair: pair[1][0])
            yield self.row(f"`{name}` fit", f"scikit-learn, {peer.solver} solver", ours, timed, 2 * self.x.size * 256)

    def lenet(self) -> Iterator[Row]:
        """Yields one row, in which both times are means over the seeds."""
        one_sample_sgd(self.data, 10)  # its first optimiser imports much of torch
        sgd = partial(one_sample_sgd, self.data, SGD_STEPS)
        ours, theirs = zip(*(in_turns([fitting(LeNet(), self.data, seed), sgd], 1) for seed in range(3)))
        error = np.mean([labels(model, self.test) != self.data.test.y for _, model in ours])
        our_seconds, sgd_seconds = (float(np.mean([seconds for seconds, _ in timed])) for timed in (ours, theirs))
        timed = (our_seconds, None), (sgd_seconds * 23 * len(self.x) / SGD_STEPS, None)
        flops = 3 * ours[0][1].ops().flops * LeNet().epochs * len(self.x)
        yield self.row(f"`lenet` to {error:.2%}, three seeds", "23 passes of one-sample SGD", *timed, flops)


def main() -> None:
    best = peak()
    title = f"On USPS with {torch.get_num_threads()} threads. The matrix-product peak is {best / 1e9:.0f} GFLOP/s."
    header = "Task", "Peer", "Ours", "Theirs", "Speed-up", "Test errors, ours / theirs", "Share of peak"
    compare = Comparisons(ecc.data.usps(val=0), best)
    parts = compare.svc(), compare.knnc(), compare.perceptron(), compare.gaussians(), compare.lenet()
    table(title, header, itertools.chain(*parts))
