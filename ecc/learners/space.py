"""What a family of classifiers tells `ecc search`: which settings to try, and what they will cost."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ecc.data.core import Signal

ROWS_A_COPY = 8192  # larger data sets need, and get, proportionally fewer copies
Values = dict[str, Any]  # one for each of a space's settings


@dataclass(frozen=True)
class Problem:
    """The data and the budget, for a space to scale itself to."""

    rows: int
    features: int  # after encoding
    classes: int
    image_shape: tuple[int, ...] | None = None
    priced: bool = False  # obtaining a column costs something
    flops: float = math.inf
    bytes: float = math.inf
    seconds: float = math.inf  # that one fit should take on one core. It differs from trial to trial
    categories: bool = False  # some columns hold them
    copies: int = 0  # of each row, with augmentation
    signal: Signal | None = None  # with one, `features` counts what the front end gives
    signal_shape: tuple[int, ...] | None = None  # of that, as channels × time
    one_class: bool = False  # all training rows are normal
    ram: float = math.inf  # bytes, on a target
    hops: tuple[int, ...] = ()  # that a detector may answer at, the data's own first; none for any other model

    @property
    def all_rows(self) -> int:
        return self.rows + self.copies * min(self.rows, ROWS_A_COPY)


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`: whole ones if both are, and evenly in the logarithm if `low` is above 0."""

    low: float
    high: float
    start: float | None = None  # of the first trial; by default the middle
    least: int | None = None  # a size that does not fit may be lowered to this; by default to `low`

    @property
    def smallest(self) -> float:
        return self.least or self.low

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def first(self) -> float:
        middle = math.sqrt(self.low * self.high) if self.low > 0 else (self.low + self.high) / 2
        value = min(max(middle if self.start is None else self.start, self.low), self.high)
        return round(value) if self.whole else value


@dataclass(frozen=True)
class Estimate:
    """What a float model will cost, on the low side, and how long one core will take to fit it."""

    flops: float
    bytes: float
    seconds: float = 0.0


@dataclass(frozen=True)
class Space:
    """`settings` are ranges, or tuples of options of which the first is tried first. `build` makes a learner of them.

    A candidate's cost is foreseen by its `estimate` or, if it is `sketched`, by training it for a few steps.
    """

    settings: Mapping[str, Range | tuple[Any, ...]] = field(default_factory=dict)
    build: Callable[[Any, Values, Problem], Any] = lambda learner, values, problem: replace(learner, **values)
    estimate: Callable[[Any, Problem], Estimate] | None = None
    sketched: bool = False  # its cost depends on neither the rows nor the length of training
    size: str | None = None  # the whole-number setting that is lowered until the model fits the limits
    prefixes: bool = False  # `size` counts trees or rounds, and a smaller model is the start of a larger one
    weights: bool = False  # it has matrices, which fewer `bits` make smaller
    features: bool = False  # it may gain from fewer or other features
    student: bool = False  # it may gain from altered copies of the rows, and from a teacher
    soft: bool = False  # it learns a teacher's probabilities, so may gain from one without copies
    promise: float = 0.2  # its share of the time, until trials say more. From 0.5 up it also supplies cascades
    along_time: bool = False  # it takes a signal's readings or frames in order, and not statistics of them
    wide: bool = False  # it learns from thousands of features, however few the rows

    @property
    def predictable(self) -> bool:
        return self.sketched or self.estimate is not None


def short(value: float) -> float:
    """Rounds to two digits, so that labels can be read and nearly equal trials are one run."""
    return float(f"{value:.2g}")


def up_to(low: int, *highs: float, start: float | None = None) -> Range:
    """Returns the range of whole numbers from `low` up to the least of `highs`."""
    return Range(low, max(low, int(min(highs))), start)
