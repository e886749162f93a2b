"""The gradient loop, and the settings of every learner that uses it."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ecc.errors import at_least, require
from ecc.learners.base import Context, Rows, generator_for
from ecc.learners.optimisers import AdamW, Muon
from ecc.learners.rounded_weights import RoundedWeights
from ecc.learners.shared import Progress
from ecc.stages import Affine, Scale
from ecc.stages.hardware import one_thread
from ecc.stages.linear import Weighted

MIN_STEPS = 200  # so that a few rows still get trained
WORK = 1.2e13  # the most FLOPs that one model's training may take, so that large images get fewer steps
SMALL_STEP = 2e7  # FLOPs; a second thread gains nothing below this, and would make the result depend on the threads
TEMPERATURE = 2.0  # softens a teacher's probabilities, which are then mixed with the labels
LABEL_SHARE = 0.3  # of that mix
WARM_UP = 0.1  # the share of the steps in which the learning rate rises
STEPS_A_REPORT = 50

Loss = Callable[[Tensor, Tensor], Tensor]  # of the outputs and their rows' numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class RenewedRows(Rows):
    """Rows that are used once. `renew` gives as many new ones, and may use the network so far to choose them."""

    renew: Callable[[Callable[[Tensor], Tensor]], Rows]


@dataclass(frozen=True, kw_only=True)
class Descent:
    """AdamW under a one-cycle schedule. An epoch is as many rows as there were before augmentation."""

    epochs: float = 60
    max_steps: int = 20_000
    batch: int = 128
    lr: float = 0.01
    weight_decay: float = 0.05
    smoothing: float = 0.0

    def __post_init__(self) -> None:
        require(self.epochs > 0 and self.lr > 0, "model.epochs and model.lr must be positive.")
        require(0 <= self.smoothing < 1, f"model.smoothing={self.smoothing} must be from 0 to below 1.")
        at_least(1, batch=self.batch, max_steps=self.max_steps)
        at_least(0, weight_decay=self.weight_decay)

    @property
    def most_flops(self) -> float:
        """Returns the most FLOPs that its training may take."""
        return WORK

    def descend(
        self,
        module: nn.Module,
        train: Rows,
        context: Context,
        flops: float | None = None,
        loss: Loss | None = None,
        after_step: Callable[[float], None] | None = None,
    ) -> None:
        """Trains `module` in place. `flops` is its cost for a row, and `after_step` is told the share done."""
        flops = flops or 2 * sum(parameter.numel() for parameter in module.parameters()) or 1
        device = train.x.device
        batch, steps = self.plan(train, flops)
        x = train.x
        targets = self.targets(train)
        parameters = list(module.to(device).train().requires_grad_().parameters())
        optimisers = self.optimisers(*_split_by_decay(module))
        module.zero_grad()
        rounded = RoundedWeights(module, context.weight_bits)
        start = time.perf_counter()
        with torch.enable_grad(), seeded(context.seed, device), one_thread(flops * batch < SMALL_STEP):
            draws = batches(len(train), batch, [context.seed], device)
            for step, ((done, rate), (rows,)) in enumerate(zip(steps_taken(steps, context.progress), draws)):
                if isinstance(train, RenewedRows) and step and step % (len(train) // batch) == 0:
                    renewed = _renewed(train, module)
                    x = renewed.x
                    targets = self.targets(renewed)
                with rounded.in_place(done):
                    outputs = module(x.index_select(0, rows))
                    if loss:
                        loss(outputs, rows).backward()
                    else:
                        cross_entropy_backward(outputs, targets.index_select(0, rows), batch)
                for optimiser in optimisers:
                    optimiser.step(self.lr * rate)
                if after_step:
                    after_step(done)
        context.descent_seconds += time.perf_counter() - start
        module.eval().requires_grad_(False)
        self.conclude(parameters, steps, context)

    def optimisers(self, decaying: list[Tensor], others: list[Tensor]) -> list[AdamW | Muon]:
        return [AdamW(decaying, self.weight_decay), AdamW(others, 0.0)]

    def plan(self, train: Rows, flops: float) -> tuple[int, int]:
        """Returns the number of rows in a step, and the number of steps."""
        batch = min(self.batch, len(train))
        steps = max(MIN_STEPS, round(self.epochs * (train.originals or len(train)) / batch))
        step_flops = 3 * flops * batch  # the backward pass costs twice as much as the forward pass
        affordable = max(MIN_STEPS, round(self.most_flops / step_flops))
        return batch, min(steps, self.max_steps, affordable)

    def conclude(self, parameters: Sequence[Tensor], steps: int, context: Context) -> None:
        """Refuses parameters that have diverged, and records the number of steps."""
        finite = all(parameter.isfinite().all() for parameter in parameters)
        require(finite, f"Training diverged. Lower model.lr from {self.lr}.")
        context.note(steps=steps)

    def targets(self, train: Rows) -> Tensor:
        """Returns the probabilities that each row should get."""
        if train.soft is None:
            return train.one_hot() * (1 - self.smoothing) + self.smoothing / train.classes
        return (train.soft / TEMPERATURE).softmax(dim=1).lerp(train.one_hot(), LABEL_SHARE)


@torch.no_grad()
def _renewed(train: RenewedRows, module: nn.Module) -> Rows:
    rows = train.renew(module.eval())
    module.train()
    return rows


def _split_by_decay(module: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    """Returns the matrices and filters, which decay, and the other parameters."""
    filters = {
        id(layer.weight)
        for layer in module.modules()
        if isinstance(layer, nn.Conv1d) or (isinstance(layer, Weighted) and layer.window_geometry)
    }
    decaying: list[Tensor] = []
    others: list[Tensor] = []
    for parameter in module.parameters():
        decays = parameter.dim() in (2, 4) or id(parameter) in filters
        (decaying if decays else others).append(parameter)
    return decaying, others


def cross_entropy_backward(logits: Tensor, targets: Tensor, batch: int) -> None:
    """Backpropagates the cross-entropy without computing the loss itself. The classes are the second dimension."""
    logits.backward(logits.detach().softmax(dim=1).sub_(targets).div_(batch))


def steps_taken(steps: int, progress: Progress) -> Iterator[tuple[float, float]]:
    """Yields each step's share of training done, which is 1 at the last, and its share of the full learning rate."""
    for step in range(steps):
        done = (step + 0.5) / steps
        rising = done / WARM_UP
        falling = (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
        yield 1 if step == steps - 1 else done, min(rising, falling)
        if step % STEPS_A_REPORT == 0:
            progress(done)


def batches(rows: int, batch: int, seeds: list[int], device: torch.device) -> Iterator[Tensor]:
    """Yields the row numbers of each step, as seeds × batch."""
    generators = [generator_for(seed, 2) for seed in seeds]
    while True:
        orders = torch.stack([torch.randperm(rows, generator=generator) for generator in generators])
        yield from orders.to(device)[:, : rows - rows % batch].split(batch, dim=1)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds what draws on torch's global generators, such as dropout, and puts them back afterwards."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index or 0].manual_seed(seed)
        yield


def random_weight(generator: torch.Generator, *shape: int) -> Tensor:
    """Draws uniform weights, with a variance of one over the number of inputs."""
    return (torch.rand(shape, generator=generator) * 2 - 1) * math.sqrt(3 / math.prod(shape[1:]))


def random_affine(generator: torch.Generator, inputs: int, outputs: int) -> Affine:
    return Affine(random_weight(generator, outputs, inputs), torch.zeros(outputs))


def standardiser(train: Rows, each: bool) -> Scale:
    """Centres `each` feature, or all by one mean, and divides by one deviation. It folds into the first layer."""
    sample = train.sample(4096).double()
    mean = sample.mean(dim=0) if each else sample.mean().expand(train.features)
    deviation = float((sample - mean).square().mean().sqrt()) or 1.0
    return Scale(torch.full_like(mean, 1 / deviation), -mean / deviation)


class Standardised(nn.Sequential):
    """Layers behind a `Scale` that is not trained."""

    def __init__(self, scale: Scale, *layers: nn.Module) -> None:
        super().__init__(*layers)
        self.scale = (scale,)  # in a tuple, so that its numbers are not parameters

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.scale[0](x))
