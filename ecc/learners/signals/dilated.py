"""A front end of dilated kernels, after MiniRocket (Dempster, Schmidt and Webb, 2021).

The kernels, the dilations and the thresholds are the paper's. As in MultiRocket (Tan et al., 2022), half of the kernels
read the changes from each reading to the next. Some count in only a part of the window, which tells where a shape is.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ecc.data.core import Signal
from ecc.errors import NotApplicable, at_least
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.ridge import Elimination
from ecc.learners.signals.front_ends import raw_signal, standardised
from ecc.learners.traits import Traits
from ecc.stages import Chain, Stage
from ecc.stages.signal.dilated import MIDDLE, MOST_LEVEL, TAPS, DilatedCounts, Sweep, kernel_weights

MOST_DILATIONS = 16
GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly over the quantiles
QUANTILE_PLACES = 48  # about so many of a window's sums are sorted to find a threshold
FILL_ROWS = 256


def revolving_door(taps: int, heavy: int) -> list[int]:
    """Lists the ways to pick `heavy` of the taps, as bits. Each differs from the last by one tap that has moved."""
    if heavy in (0, taps):
        return [2**heavy - 1]
    with_the_last = [kernel | 2 ** (taps - 1) for kernel in revolving_door(taps - 1, heavy - 1)]
    return revolving_door(taps - 1, heavy) + with_the_last[::-1]


KERNELS = revolving_door(TAPS, 3)  # all 84 whose weights sum to zero


@dataclass(frozen=True)
class Dilated:
    """For each of about `pool` kernels, how often its sum over nine readings is above a threshold.

    With `m`, only the m of them that a ridge classifier relies on most.
    """

    traits = Traits(headline=("m",))
    pool: int = 10_000
    m: int | None = None

    def __post_init__(self) -> None:
        at_least(1, "features", pool=self.pool, m=self.m)

    @property
    def rounds(self) -> int:
        """Gives the number of times that each of the 84 kernels is in the pool."""
        return max(1, self.pool // len(KERNELS))

    @property
    def features(self) -> int:
        return min(self.rounds * len(KERNELS), self.m or self.pool + len(KERNELS))

    def parts(self) -> tuple[Learner, ...]:
        """Returns steps that do the same in turn, so that fits that differ in `m` can share the first."""
        return (self,) if self.m is None else (replace(self, m=None), Elimination(self.m))

    def fit(self, train: Rows, context: Context) -> Stage:
        signal = raw_signal(train, context, "features=dilated")
        if not TAPS <= signal.window <= MOST_LEVEL:
            raise NotApplicable(f"features=dilated needs windows of {TAPS} to {MOST_LEVEL:,} readings.")
        key = "dilated kernels", self.rounds, context.seed
        whole = context.shared(train, key, lambda: self._whole_pool(signal, train, context.generator(5)))
        if self.m is None:
            return whole
        return Chain([whole, Elimination(self.m).fit(train.through(whole, key), context)])

    def _whole_pool(self, signal: Signal, train: Rows, generator: torch.Generator) -> Stage:
        rounds = sorted(Counter(_sweeps(signal, self.rounds)).items())
        kernels = torch.cat([torch.tensor(KERNELS).repeat_interleave(count) for _, count in rounds])
        stage = DilatedCounts(
            sweeps=torch.tensor([sweep for sweep, _ in rounds]),
            ends=torch.tensor([count * len(KERNELS) for _, count in rounds]).cumsum(dim=0),
            kernels=kernels,
            thresholds=torch.zeros_like(kernels),
            fills=_mean_levels(signal, train),
            shape=signal.shape,
            steps=signal.steps,
            offsets=signal.offsets,
        ).to(train.x.device)
        return standardised(stage.replace(thresholds=_thresholds(stage, train, generator)), train)


def _sweeps(signal: Signal, rounds: int) -> list[Sweep]:
    """Returns a sweep for each round. The dilations rise geometrically, until a kernel spans the whole window."""
    length = signal.window
    widest = (length - 1) / (TAPS - 1)
    sweeps = []
    for number in range(rounds):
        step = int(number * MOST_DILATIONS / rounds) / (MOST_DILATIONS - 1)
        dilation = int(widest**step)
        margin = MIDDLE * dilation
        whole = 0, length
        unpadded = margin, length - margin
        parts = whole, unpadded, (0, length // 2), (length // 2, length)
        start, stop = parts[number // 2 % len(parts)]
        channel = int(number * GOLDEN % 1 * len(signal.channels))
        sweeps.append(Sweep(channel, number % 2, dilation, start, stop))
    return sweeps


def _mean_levels(signal: Signal, train: Rows) -> Tensor:
    means = train.sample(FILL_ROWS).reshape(-1, *signal.shape).cpu().double().mean(dim=(0, 2))
    levels = (means - torch.tensor(signal.offsets)) / torch.tensor(signal.steps)
    return levels.round().clamp(-MOST_LEVEL, MOST_LEVEL).long()


def _thresholds(stage: DilatedCounts, train: Rows, generator: torch.Generator) -> Tensor:
    """Returns for each kernel a quantile of its sums on one training window, which is drawn at random."""
    device = train.x.device
    padded = stage.padded(train.sample(FILL_ROWS))
    count = len(stage.kernels)
    windows = torch.randint(len(padded[stage.channels[0]]), (count,), generator=generator).to(device)
    quantiles = (torch.arange(1, count + 1, dtype=torch.float64) * GOLDEN).frac().to(device)
    weights = kernel_weights(stage.kernels)
    thresholds = []
    for sweep, features in stage.plan:
        taps = stage.read_by(padded[sweep.channel], sweep)[:, :, :: max(1, sweep.span // QUANTILE_PLACES) | 1]
        sums = (taps[windows[features]] * weights[features, :, None]).sum(dim=1).sort(dim=1).values
        thresholds.append(sums.gather(1, (quantiles[features, None] * sums.shape[1]).long())[:, 0])
    return torch.cat(thresholds).long()
