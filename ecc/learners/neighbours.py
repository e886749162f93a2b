"""Nearest neighbours, by brute force and by k-AESA."""

from dataclasses import dataclass

from ecc.cost import paper
from ecc.errors import NotApplicable, at_least
from ecc.learners.base import Context, Rows
from ecc.learners.space import Estimate, Problem, Space, up_to
from ecc.learners.traits import Traits
from ecc.stages import Aesa, Chain, Neighbours, Scale, Stage
from ecc.stages.centring import centring
from ecc.stages.hardware import free_bytes
from ecc.stages.search import distance_products


def _space(problem: Problem) -> Space:
    values = problem.rows * problem.features
    seconds_a_row = 1e-10 * values + 5e-9 * problem.rows  # to measure its distances, and to rank them
    estimate = Estimate(flops=2 * values, bytes=4 * values, seconds=problem.rows * seconds_a_row)
    settings = {"k": up_to(1, 25, problem.rows / 4, start=3)}
    return Space(settings, estimate=lambda *_: estimate, weights=True, promise=0.1)


@dataclass(frozen=True)
class _Nearest:
    k: int = 1

    def __post_init__(self) -> None:
        at_least(1, k=self.k)

    def _centre(self, train: Rows) -> Scale:
        if self.k > len(train):
            raise NotApplicable(f"model.k={self.k} is more than the {len(train):,} training rows. Lower it.")
        return centring(train.x)


@dataclass(frozen=True)
class KNN(_Nearest):
    """The majority among the k nearest training rows; a tied vote goes to the first class."""

    traits = Traits(name="knnc", space=_space)

    def fit(self, train: Rows, context: Context) -> Stage:
        centre = self._centre(train)
        context.note(flops_paper=paper.neighbours(train.features, len(train), self.k))
        return Chain([centre, Neighbours(distance_products(centre(train.x)), train.y, self.k, train.classes)])


@dataclass(frozen=True)
class KAESA(_Nearest):
    """The same answers as `KNN` from fewer distances, at the price of a table of all distances between rows.

    Counting the search is far slower than finding its answers. With `sample`, the cost is measured on only that
    many evenly spaced rows of each split.
    """

    traits = Traits(space=lambda problem: None)  # counting its cost takes too long to search
    sample: int | None = None

    def __post_init__(self) -> None:
        at_least(1, k=self.k, sample=self.sample)

    def fit(self, train: Rows, context: Context) -> Stage:
        needed = 4 * len(train) ** 2
        free = free_bytes(train.x.device)
        if needed > free / 2:
            raise NotApplicable(
                f"kaesa's table for {len(train):,} rows takes {needed / 2**30:.1f} GB, over half of the "
                f"{free / 2**30:.1f} GB of free memory. Lower data.per_class, or use model=knnc."
            )
        centre = self._centre(train)
        context.note(flops_paper=0, flops_paper_per_distance=paper.distance(train.features), cost_rows=self.sample)
        return Chain([centre, Aesa(centre(train.x), train.y, self.k, train.classes)])
