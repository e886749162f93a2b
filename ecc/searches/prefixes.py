"""Every prefix of a forest or of a boosted model, with every early exit, from one pass over its trees."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ecc.data.tables.prices import ColumnPrices
from ecc.learners.space import Values
from ecc.searches.budgets import Limits
from ecc.searches.rating import Rater, blurred_errors, margins
from ecc.stages import Chain, Forest, Trees
from ecc.stages.combine import margin_test

MOST_SCORES = 2**25  # rounds × rows × classes; beyond this, only some of the rows are used
LOGIT_LEADS, VOTE_LEADS = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0), (2, 3, 4, 6, 8, 12, 20, 32)
THRIFT = 0.002  # the share of the objective that e times the FLOPs must gain


@dataclass(frozen=True)
class Prefix:
    rounds: int
    exits: Values
    objective: float
    costs: dict[str, float]


@dataclass(frozen=True)
class Trace:
    """Some rows' figures after each round, had they not stopped. Rounds are the first axis, and rows the second."""

    scores: np.ndarray
    flops: np.ndarray
    testing: np.ndarray  # the FLOPs of an exit test there
    paid: np.ndarray  # for columns
    y: np.ndarray
    worst: np.ndarray  # FLOPs, for each number of rounds
    bytes: np.ndarray  # likewise, on the low side
    votes: bool  # it is a forest, which tests after every tree whatever its lead

    @classmethod
    def of(
        cls, model: Chain, x: Tensor, y: np.ndarray, classes: int, prices: ColumnPrices | None, whole: bool
    ) -> "Trace":
        """`whole` says that it will be turned into integers."""
        *before, trees = model.stages
        votes, each = isinstance(trees, Forest), trees_a_round(trees)
        step = math.ceil(len(x) * classes * len(trees.nodes.roots) / each / MOST_SCORES)
        x, fixed = Chain(before).map(x[::step]), Chain(before).ops().flops + classes
        leaves, depths = (own.T.cpu().numpy() for own in trees.nodes.step_by_step(x, slice(None)))
        scores = _votes(leaves, classes) if votes else _sums(trees, leaves, each)
        work, worst = depths + 1, trees.nodes.depths().cpu().numpy() + 1
        flops, worst = (fixed + own.cumsum(axis=0, dtype=np.float32)[each - 1 :: each] for own in (work, worst))
        testing = _vote_tests(scores, leaves) if votes else np.full_like(flops, margin_test(classes).flops)
        paid = _paid(trees, x, each, prices) if prices and not before else np.zeros_like(flops)
        return cls(scores, flops, testing, paid, y[::step], worst, _bytes(trees, whole)[each - 1 :: each], votes)

    @classmethod
    def joined(cls, folds: Sequence["Trace"]) -> "Trace":
        rounds = min(len(own.worst) for own in folds)
        names = "scores", "flops", "testing", "paid"
        scores, flops, testing, paid = (
            np.concatenate([getattr(own, name)[:rounds] for own in folds], axis=1) for name in names
        )
        worst, size = (np.mean([getattr(own, name)[:rounds] for own in folds], axis=0) for name in ("worst", "bytes"))
        return cls(scores, flops, testing, paid, np.concatenate([own.y for own in folds]), worst, size, folds[0].votes)


def trees_a_round(trees: Forest | Trees) -> int:
    return 1 if isinstance(trees, Forest) else len(trees.column.unique())


def _bytes(trees: Forest | Trees, whole: bool) -> np.ndarray:
    """For each number of trees. A node has a column, a threshold and two links; a boosted leaf has a value."""
    roots, count = trees.nodes.roots.cpu().numpy(), len(trees.nodes.feature)
    starts = np.minimum.accumulate(np.append(np.where(roots < 0, count, roots), count)[::-1])[::-1]
    nodes, link = starts[1:], np.where(starts[1:] < 128, 1, 2)
    leaves = 0 if isinstance(trees, Forest) else nodes + np.arange(len(roots))
    return nodes * (1 + (1.7 if whole else 4) + 2 * link) + leaves * (1 if whole else 4) + np.arange(len(roots)) + 1.0


def _votes(leaves: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes, dtype=np.float32)[leaves].cumsum(axis=0)


def _vote_tests(scores: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """A vote for another class than the leader costs two more. Where the lead was shared, it may have been one."""
    before = np.concatenate([np.zeros_like(scores[:1]), scores[:-1]])
    own = np.take_along_axis(before, leaves[..., None], axis=2)
    return np.where((before >= own).sum(axis=2) == 1, 3, 5).astype(np.float32)


def _sums(trees: Trees, leaves: np.ndarray, each: int) -> np.ndarray:
    steps = trees.values.cpu().numpy()[leaves, 0].reshape(-1, each, leaves.shape[1])
    scores = np.tile(trees.bias.cpu().numpy(), (len(steps), leaves.shape[1], 1))
    scores[:, :, -each:] += steps.cumsum(axis=0).transpose(0, 2, 1)
    return scores


def _paid(trees: Forest | Trees, x: Tensor, each: int, prices: ColumnPrices) -> np.ndarray:
    walked, read, paid = torch.full((len(x),), each, device=x.device), np.zeros(x.shape, dtype=bool), []
    for first in range(0, len(trees.nodes.roots), each):
        read |= trees.nodes.columns_read(x, first, walked).cpu().numpy()
        paid.append(prices(read))
    return np.array(paid, dtype=np.float32)


def best_prefix(trace: Trace, room: Limits, rater: Rater) -> Prefix | None:
    """The best that is within the room, if any is."""
    true, leads = np.stack([margins(own, trace.y) for own in trace.scores]), _leads(trace.scores)
    tight = min(room["flops"], room["input_cost"]) < math.inf or rater.question.priced
    plain = trace.votes or (tight and not (rater.metric or rater.rule))  # otherwise the log loss is the steadier guide
    losses = np.stack([*map(blurred_errors, true)]) if plain else np.logaddexp(0, -true)
    rounds, rows, found = np.arange(len(losses)), np.arange(len(trace.y)), []
    for lead, every in _exits(trace, tight):
        settled = leads[every - 1 :: every] >= (lead or math.inf)
        last = np.where(settled.any(axis=0), settled.argmax(axis=0) * every + every - 1, rounds[-1])
        means, tested = _MeansUpTo(last, len(rounds)), ((rounds + 1) % every == 0) & (trace.votes or lead is not None)
        tests = np.zeros((2, len(rounds) + 1))  # their mean and their worst; the last round of a prefix has none
        tests[0, 1:][tested] = (trace.testing[tested] * (rounds[tested, None] <= last)).mean(axis=1)
        tests[1, 1:][tested] = trace.testing[0].max()
        mean, worst = tests[:, :-1].cumsum(axis=1)
        costs = {"flops": means(trace.flops) + mean, "flops_worst": trace.worst + worst}
        costs["bytes"] = trace.bytes
        costs |= {"input_cost": means(trace.paid)} if trace.paid.any() else {}
        if not len(fitting := np.flatnonzero(np.all([own <= room[name] for name, own in costs.items()], axis=0))):
            continue
        for end in {int(fitting[means(losses)[fitting].argmin()]), int(fitting[-1])}:
            spent = {name: float(own[end]) for name, own in costs.items()}
            objective = rater.objective(trace.scores[np.minimum(last, end), rows], trace.y, spent)
            exits = {} if lead is None else {"lead": lead} if trace.votes else {"lead": lead, "every": every}
            found.append(Prefix(end + 1, exits, objective, spent))
    return min(
        found, key=lambda own: (own.objective + 1e-6) * (1 + THRIFT * math.log(own.costs["flops"])), default=None
    )


def _leads(scores: np.ndarray) -> np.ndarray:
    if scores.shape[2] == 2:
        return np.abs(scores[..., 1] - scores[..., 0])
    top = torch.from_numpy(scores).topk(2).values.numpy()
    return top[..., 0] - top[..., 1]


def _exits(trace: Trace, tight: bool) -> Iterator[tuple[float | None, int]]:
    """Leads, each with the rounds between its tests. Where the mean cost is free, a few safe ones will do."""
    yield None, 1
    rounds = len(trace.worst)
    if trace.votes:
        yield from ((lead, 1) for lead in VOTE_LEADS[0 if tight else 4 :] if lead < rounds)
        return
    strides = [every for every in (1, 2, 3, 5, 8, 16) if rounds / 100 < every < rounds]
    yield from (
        itertools.product(LOGIT_LEADS, strides[:5]) if tight else itertools.product(LOGIT_LEADS[-3:], strides[-2:-1])
    )


class _MeansUpTo:
    """For each prefix, the mean of a figure when each row stops after its `last` round, or where the prefix ends."""

    def __init__(self, last: np.ndarray, rounds: int) -> None:
        self.last, self.going = last, (np.arange(rounds)[:, None] < last).astype(np.float32)

    def __call__(self, figures: np.ndarray) -> np.ndarray:
        stopped = np.bincount(self.last, figures[self.last, np.arange(len(self.last))], len(figures)).cumsum()
        return (np.einsum("pr,pr->p", figures, self.going) + stopped) / len(self.last)
