"""How often dilated kernels pass their thresholds, after MiniRocket (Dempster, Schmidt and Webb, 2021)."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Narrowed, Noise, Stage, shape_text
from ecc.stages.hardware import block_values, tuned_for_cpu
from ecc.stages.signal.remembering import remembered

TAPS = 9
MIDDLE = TAPS // 2
MOST_LEVEL = 2**15 - 1
CACHED_SUMS = 2**18  # that stay in one core's cache between making, comparing and counting them


class Sweep(NamedTuple):
    """Kernels whose taps are `dilation` apart, and whose middle moves from `start` to before `stop` of a channel.

    They read its levels or, if `differenced`, the changes from each level to the next.
    """

    channel: int
    differenced: int
    dilation: int
    start: int
    stop: int

    @property
    def span(self) -> int:
        return self.stop - self.start


def kernel_weights(kernels: Tensor) -> Tensor:
    """Returns kernels × taps. A tap weighs 2 where its bit of the kernel's number is set, and otherwise −1."""
    bits = (kernels[:, None] >> torch.arange(TAPS, device=kernels.device)) & 1
    return 3.0 * bits - 1


class DilatedCounts(Stage):
    """For each of `kernels`, the number of places in its sweep at which its sum is above its one of `thresholds`.

    `sweeps` has a row for each `Sweep`, whose kernels end at its one of `ends`. Beyond the window a channel stays at
    its level of `fills`. Readings are first rounded to levels of 16 bits, so every machine gets the very same counts.

    A chip keeps one sum for each place. From one kernel to the next, it adds only the taps whose weight changes.
    """

    sweeps: Tensor
    ends: Tensor
    kernels: Tensor
    thresholds: Tensor
    fills: Tensor
    shape: list[int]
    steps: list[float]
    offsets: list[float]
    is_front_end = True
    follows_time = True
    can_drop_outputs = True

    def __init__(
        self,
        sweeps: Tensor,
        ends: Tensor,
        kernels: Tensor,
        thresholds: Tensor,
        fills: Tensor,
        shape: Sequence[int],
        steps: Sequence[float],
        offsets: Sequence[float],
    ) -> None:
        tables = {"sweeps": sweeps, "ends": ends, "kernels": kernels, "thresholds": thresholds, "fills": fills}
        super().__init__(**tables, shape=list(shape), steps=list(steps), offsets=list(offsets))
        features = (slice(*bounds) for bounds in pairwise([0, *ends.tolist()]))
        self.plan = [(Sweep(*numbers), places) for numbers, places in zip(sweeps.tolist(), features)]
        self.channels = sorted({sweep.channel for sweep, _ in self.plan})
        self.reach = MIDDLE * max(sweep.dilation for sweep, _ in self.plan) + 1  # beyond each end of the window
        self._host_weights = kernel_weights(kernels.cpu()).numpy()

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return torch.cat([*self._counts_as_on_a_chip(x)])[None]
        return remembered(self, x, self._counts).float()

    def levels(self, x: Tensor) -> Tensor:
        """Returns the readings of the channels that it reads as whole floats, rows × channels × time."""
        steps, offsets = (
            torch.tensor([[values[channel]] for channel in self.channels], device=x.device)
            for values in (self.steps, self.offsets)
        )
        levels = ((self._of_its_channels(x) - offsets) / steps).clamp(-MOST_LEVEL, MOST_LEVEL)
        return torch.where(levels < 0, -0.5, 0.5).add(levels).long().float()

    def _of_its_channels(self, x: Tensor) -> Tensor:
        return x.reshape(-1, *self.shape).index_select(1, torch.tensor(self.channels, device=x.device))

    def padded(self, x: Tensor) -> dict[int, Tensor]:
        """Returns each channel's levels, with its fill on both sides."""
        by_channel = zip(self.channels, self.levels(x).unbind(1))
        return {
            channel: torch.where(self._inside(x.device), F.pad(levels, (self.reach, self.reach)), self.fills[channel])
            for channel, levels in by_channel
        }

    def _inside(self, device: torch.device) -> Tensor:
        return torch.from_numpy(np.pad(np.ones(self.shape[1], dtype=bool), self.reach)).to(device)

    def taps(self, padded: Tensor, sweep: Sweep, earlier: int = 0) -> Tensor:
        """Returns a view of the levels under each tap, or of those so much `earlier`, as rows × taps × places."""
        first = self.reach + sweep.start - MIDDLE * sweep.dilation - earlier
        return padded[:, first : first + sweep.span + (TAPS - 1) * sweep.dilation].unfold(1, sweep.span, sweep.dilation)

    def read_by(self, padded: Tensor, sweep: Sweep) -> Tensor:
        """Returns what the sweep's kernels weigh, as rows × taps × places."""
        taps = self.taps(padded, sweep)
        return taps - self.taps(padded, sweep, earlier=1) if sweep.differenced else taps

    def _counts(self, x: Tensor) -> Tensor:
        """Counts by matrix products. Every sum is a whole number below 2²⁴, which float32 holds exactly."""
        padded = self.padded(x)
        weights = kernel_weights(self.kernels).T.contiguous()
        thresholds = self.thresholds.float()
        at_once = CACHED_SUMS if tuned_for_cpu(x) else block_values(x.device)
        counts = []
        for sweep, features in self.plan:
            rows = max(1, at_once // (sweep.span * (features.stop - features.start)))
            blocks = self.read_by(padded[sweep.channel], sweep).mT.contiguous().split(rows)
            above = ((block @ weights[:, features]).gt_(thresholds[features]) for block in blocks)
            counts.append(torch.cat([places.sum(dim=1) for places in above]))
        return torch.cat(counts, dim=1).short()

    @cached_property
    def _changes(self) -> list[np.ndarray]:
        """Gives for each sweep how its kernels' weights differ from those of the kernel before, as kernels × taps."""
        return [np.diff(self._host_weights[features], axis=0, prepend=np.float32(0)) for _, features in self.plan]

    def _counts_as_on_a_chip(self, x: Tensor) -> Iterator[Tensor]:
        """Yields each sweep's counts for one row, step by step as the C works them out, so that each is counted."""
        padded = self.padded(x)
        for (sweep, features), changes in zip(self.plan, self._changes):
            changed = torch.from_numpy(changes.nonzero()[1])
            taps = self.taps(padded[sweep.channel], sweep)[0].index_select(0, changed)
            if sweep.differenced:
                taps = taps - self.taps(padded[sweep.channel], sweep, earlier=1)[0].index_select(0, changed)
            running = (taps * torch.from_numpy(changes[changes != 0][:, None])).cumsum(dim=0)
            complete = torch.from_numpy(np.count_nonzero(changes, axis=1).cumsum() - 1)
            yield (running.index_select(0, complete) > self.thresholds[features, None]).float().sum(dim=1)

    def ops(self) -> Ops:
        total = self._rounding_ops()
        for (sweep, _), changes in zip(self.plan, self._changes):
            a_change = dot(sweep.span) + Ops(add=sweep.span * sweep.differenced)
            total += a_change * int(np.count_nonzero(changes)) + Ops(cmp=sweep.span, add=sweep.span) * len(changes)
        return total

    def _rounding_ops(self) -> Ops:
        return Ops(mul=1, add=2, cmp=3) * (len(self.channels) * self.shape[1])

    @property
    def width(self) -> int:
        return len(self.kernels) + TAPS * self.shape[1]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [len(self.kernels)]

    def perturbed(self, x: Tensor, output: Tensor, noise: Noise) -> Tensor:
        return output

    def for_outputs(self, needed: Tensor) -> Narrowed:
        """Keeps the kernels that are needed, and their sweeps. It still takes the whole window."""
        sweeps, sizes = torch.searchsorted(self.ends, needed, right=True).unique(return_counts=True)
        narrower = self.replace(
            sweeps=self.sweeps[sweeps],
            ends=sizes.cumsum(dim=0),
            kernels=self.kernels[needed],
            thresholds=self.thresholds[needed],
        )
        return Narrowed(narrower, inputs=torch.arange(math.prod(self.shape), device=needed.device), outputs=needed)

    def describe(self) -> str:
        return f"{len(self.kernels):,} counts of dilated kernels on {shape_text(self.shape)}"


class IntDilatedCounts(DilatedCounts):
    """`DilatedCounts` of readings that are levels already."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).long()

    def levels(self, x: Tensor) -> Tensor:
        return self._of_its_channels(x).float()

    def _rounding_ops(self) -> Ops:
        return Ops()

    def describe(self) -> str:
        return f"{super().describe()}, in integers"
