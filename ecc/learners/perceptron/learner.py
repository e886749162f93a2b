"""Lambert's multi-class kernel perceptron, and the variations that he cites or proposes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ecc.cost import paper
from ecc.errors import require
from ecc.learners.base import Context, Rows
from ecc.learners.kernels import RBF
from ecc.learners.perceptron.machines import Machines, PerceptronSettings
from ecc.learners.space import Problem, Range, Space, Values
from ecc.learners.svm.learner import kernel_machine_estimate
from ecc.learners.traits import Traits
from ecc.stages import Stage
from ecc.stages.fold import fold
from ecc.stages.hardware import full_precision, pick_device


def _space(problem: Problem) -> Space:
    def build(learner: "Perceptron", values: Values, problem: Problem) -> "Perceptron":
        return replace(learner, kernel=RBF(width=values["width"]), epochs=values["epochs"], average=True)

    settings: dict[str, Any] = {"width": Range(0.3, 1.5, start=0.5), "epochs": (2, 1, 4)}
    return Space(settings, build, kernel_machine_estimate, weights=True, promise=0.05)


@dataclass(frozen=True)
class Perceptron(PerceptronSettings):
    """One kernel machine a class, updated on each row that it gets wrong or within `margin`."""

    traits = Traits(space=_space)

    def fit(self, train: Rows, context: Context) -> Stage:
        kernel = self.kernel.space(train.x)
        x = kernel.preprocess.map(train.x)
        generator = context.generator()
        machines = Machines(self, kernel, train.classes, x)
        chunk = 16 * machines.block  # rows that are gathered at once
        for epoch in range(self.epochs):
            order = torch.randperm(len(x), generator=generator) if self.shuffle else torch.arange(len(x))
            for done, rows in enumerate(order.to(x.device).split(chunk)):
                machines.learn(x.index_select(0, rows), train.y[rows], rows)
                context.progress((epoch + done * chunk / len(x)) / self.epochs)
        stage, unique, summed = machines.stage()
        mistakes = [place for place in machines.mistakes() if place < len(x)]  # of the first epoch
        context.note(support_vectors=unique, support_vectors_summed=summed, machines=len(machines.owners))
        context.note(online_mistakes=len(mistakes), mistakes_at=mistakes)
        context.note(flops_paper=paper.kernel_machine(train.features, train.classes, unique, summed))
        return stage

    def online(self, classes: Any, device: Any = "auto") -> "OnlinePerceptron":
        """Returns a model that learns from a stream, in the order given. `classes` lists every label that may come."""
        require(self.epochs == 1, "A stream is seen once, so an online perceptron needs epochs=1.")
        require(
            not self.kernel.adaptive,
            "This kernel takes its scale from all the training rows, which a stream does not have. "
            "Give its sigma, scale or scales as numbers.",
        )
        return OnlinePerceptron(self, np.unique(classes), pick_device(device))


class OnlinePerceptron:
    """A perceptron that is fed chunks of any size. It becomes the model that one pass in the same order gives."""

    def __init__(self, settings: Perceptron, classes: np.ndarray, device: torch.device) -> None:
        require(len(classes) > 1, "A classifier needs at least two classes.")
        self.classes = classes
        self._settings = settings
        self._device = device
        self._machines: Machines | None = None
        self._features: int | None = None

    def partial_fit(self, x: Any, y: Any) -> "OnlinePerceptron":
        rows = self._rows(x)
        labels = np.asarray(y)
        require(labels.shape == (len(rows),), f"x has {len(rows)} rows, but y has shape {labels.shape}.")
        unknown = labels[~np.isin(labels, self.classes)]
        require(not len(unknown), f"The label {unknown[:1].tolist()} is not among the classes given at the start.")
        if len(rows):
            with full_precision():
                kernel = self._machines.kernel if self._machines else self._settings.kernel.space(rows)
                preprocessed = kernel.preprocess.map(rows)
                self._features = rows.shape[1]
                self._machines = self._machines or Machines(self._settings, kernel, len(self.classes), preprocessed)
                row_ids = torch.arange(len(rows), device=self._device) + self._machines.seen
                codes = torch.from_numpy(np.searchsorted(self.classes, labels)).to(self._device)
                self._machines.learn(preprocessed, codes, row_ids)
        return self

    def decision_function(self, x: Any) -> np.ndarray:
        with full_precision():
            return self.stage().map(self._rows(x)).cpu().numpy()

    def predict(self, x: Any) -> np.ndarray:
        return self.classes[self.decision_function(x).argmax(axis=1)]

    def stage(self) -> Stage:
        return fold(self._started().stage()[0])

    @property
    def support(self) -> list[int]:
        """Lists the support vectors' places in the stream."""
        return self._started().support()

    @property
    def mistakes(self) -> list[int]:
        """Lists the places of the rows that were classified wrongly as they arrived."""
        return self._started().mistakes()

    def _started(self) -> Machines:
        require(self._machines, "This perceptron has seen no rows yet. Call partial_fit first.")
        assert self._machines
        return self._machines

    def _rows(self, x: Any) -> torch.Tensor:
        rows = np.array(x, dtype=np.float32)
        require(rows.ndim == 2, f"x must be rows × features, not of shape {rows.shape}.")
        require(self._features in (None, rows.shape[1]), f"x has {rows.shape[1]} features, not {self._features}.")
        require(np.isfinite(rows).all(), "x holds NaN or infinity. Fill or drop those rows.")
        return torch.from_numpy(rows).to(self._device)
