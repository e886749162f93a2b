"""Every prefix of a forest or of a boosted model, with every early exit, from one pass over its trees.

A round is one tree of a forest, or one tree for each class of a boosted model. A prefix is the first so many rounds.
An early exit answers a row as soon as its best class has a given lead, which is tested every so many rounds.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ecc.data.tables.prices import ColumnPrices
from ecc.learners.space import Values
from ecc.measures import Limits
from ecc.searches.rating import Rater, blurred_errors, margins
from ecc.stages import Chain, Forest, Trees
from ecc.stages.combine import margin_test

MOST_SCORES = 2**25  # rounds × rows × classes; beyond this, only some of the rows are used
THRIFT = 0.002  # the share of the objective that e times the FLOPs must gain

# The leads to try. Where the mean cost is free, only the safe ones are, which hardly ever change an answer.
SAFE_LOGIT_LEADS = 4.0, 5.0, 7.0
LOGIT_LEADS = 1.0, 1.5, 2.0, 2.5, 3.0, *SAFE_LOGIT_LEADS
SAFE_VOTE_LEADS = 8, 12, 20, 32
VOTE_LEADS = 2, 3, 4, 6, *SAFE_VOTE_LEADS
STRIDES = 1, 2, 3, 5, 8, 16  # rounds between a boosted model's tests
MOST_STRIDES = 5  # that are tried
MOST_TESTS = 100  # in one model

VOTE_TEST_FLOPS = 3  # after a vote for the leader
OTHER_VOTE_TEST_FLOPS = 5  # after a vote for another class
INTEGER_THRESHOLD_BYTES = 1.7  # on average, since some columns need one byte and some two
SHORT_LINKS = 128  # nodes, up to which a link takes one byte


@dataclass(frozen=True)
class Prefix:
    """The first `rounds` of a model, with the settings of its early exit."""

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
        cls, model: Chain, x: Tensor, y: np.ndarray, classes: int, prices: ColumnPrices | None, integer: bool
    ) -> "Trace":
        """Passes rows through a model that ends in trees. `integer` says that it will be turned into integers."""
        *steps, trees = model.stages
        before = Chain(steps)
        votes = isinstance(trees, Forest)
        per_round = 1 if votes else len(trees.column.unique())
        round_ends = slice(per_round - 1, None, per_round)
        stride = math.ceil(len(x) * classes * len(trees.nodes.roots) / per_round / MOST_SCORES)
        x = before.map(x[::stride])

        def flops_so_far(depths: np.ndarray) -> np.ndarray:
            """Counts a comparison for each level of a tree, and one operation to add its leaf."""
            return before.ops().flops + classes + (depths + 1).cumsum(axis=0, dtype=np.float32)[round_ends]

        leaves, depths = (by_row.T.cpu().numpy() for by_row in trees.nodes.walk(x, slice(None)))
        scores = _votes(leaves, classes) if votes else _sums(trees, leaves, per_round)
        flops = flops_so_far(depths)
        return cls(
            scores=scores,
            flops=flops,
            testing=_vote_tests(scores, leaves) if votes else np.full_like(flops, margin_test(classes).flops),
            paid=_paid(trees, x, per_round, prices) if prices and not steps else np.zeros_like(flops),
            y=y[::stride],
            worst=flops_so_far(trees.nodes.depths().cpu().numpy()),
            bytes=_bytes(trees, integer)[round_ends],
            votes=votes,
        )

    @classmethod
    def joined(cls, folds: Sequence["Trace"]) -> "Trace":
        """Puts the folds' rows together, for as many rounds as all of them have."""
        rounds = min(fold.rounds for fold in folds)
        return cls(
            scores=np.concatenate([fold.scores[:rounds] for fold in folds], axis=1),
            flops=np.concatenate([fold.flops[:rounds] for fold in folds], axis=1),
            testing=np.concatenate([fold.testing[:rounds] for fold in folds], axis=1),
            paid=np.concatenate([fold.paid[:rounds] for fold in folds], axis=1),
            y=np.concatenate([fold.y for fold in folds]),
            worst=np.mean([fold.worst[:rounds] for fold in folds], axis=0),
            bytes=np.mean([fold.bytes[:rounds] for fold in folds], axis=0),
            votes=folds[0].votes,
        )

    @property
    def rounds(self) -> int:
        return len(self.worst)


def _bytes(trees: Forest | Trees, integer: bool) -> np.ndarray:
    """Returns the bytes of each number of trees. A node has a column, a threshold and two links."""
    roots = trees.nodes.roots.cpu().numpy()
    all_nodes = len(trees.nodes.feature)
    # A tree that is a lone leaf has a negative root and no nodes, so it starts where the next one does.
    starts = np.append(np.where(roots < 0, all_nodes, roots), all_nodes)
    nodes = np.minimum.accumulate(starts[::-1])[::-1][1:]
    earlier_trees = np.arange(len(roots))
    link_bytes = np.where(nodes < SHORT_LINKS, 1, 2)
    node_bytes = 1 + (INTEGER_THRESHOLD_BYTES if integer else 4) + 2 * link_bytes
    leaf_values = 0 if isinstance(trees, Forest) else nodes + earlier_trees  # a forest's link is its leaf's class
    return nodes * node_bytes + leaf_values * (1 if integer else 4) + earlier_trees + 1.0


def _votes(leaves: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes, dtype=np.float32)[leaves].cumsum(axis=0)


def _vote_tests(scores: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Returns the FLOPs of a forest's exit tests. Where the lead was shared, the vote counts as for another class."""
    before = np.concatenate([np.zeros_like(scores[:1]), scores[:-1]])
    of_the_voted_class = np.take_along_axis(before, leaves[..., None], axis=2)
    for_the_leader = (before >= of_the_voted_class).sum(axis=2) == 1
    return np.where(for_the_leader, VOTE_TEST_FLOPS, OTHER_VOTE_TEST_FLOPS).astype(np.float32)


def _sums(trees: Trees, leaves: np.ndarray, per_round: int) -> np.ndarray:
    """Returns a boosted model's scores after each round."""
    rows = leaves.shape[1]
    steps = trees.values.cpu().numpy()[leaves, 0].reshape(-1, per_round, rows)
    scores = np.tile(trees.bias.cpu().numpy(), (len(steps), rows, 1))
    scores[:, :, -per_round:] += steps.cumsum(axis=0).transpose(0, 2, 1)
    return scores


def _paid(trees: Forest | Trees, x: Tensor, per_round: int, prices: ColumnPrices) -> np.ndarray:
    """Returns the price of the columns that each row has read after each round."""
    walked = torch.full((len(x),), per_round, device=x.device)
    read = np.zeros(x.shape, dtype=bool)
    paid = []
    for first in range(0, len(trees.nodes.roots), per_round):
        read |= trees.nodes.columns_read(x, first, walked).cpu().numpy()
        paid.append(prices(read))
    return np.array(paid, dtype=np.float32)


def best_prefix(trace: Trace, caps: Limits, rater: Rater) -> Prefix | None:
    """Returns the best prefix and early exit within the caps, if any is."""
    mean_matters = min(caps["flops"], caps["input_cost"]) < math.inf or rater.question.priced
    true_margins = np.stack([margins(scores, trace.y) for scores in trace.scores])
    if trace.votes or (mean_matters and not (rater.metric or rater.rule)):
        losses = np.stack([blurred_errors(margin) for margin in true_margins])
    else:  # the log loss is the steadier guide
        losses = np.logaddexp(0, -true_margins)
    leads = _leads(trace.scores)
    rows = np.arange(len(trace.y))

    prefixes = []
    for lead, every in _exits(trace, mean_matters):
        stops = _Stops(leads, lead, every)
        costs = _costs(trace, stops)
        fitting = np.flatnonzero(np.all([cost <= caps[name] for name, cost in costs.items()], axis=0))
        if not len(fitting):
            continue
        # The true objective is dear, so only two prefixes get it: that of the least loss, and the longest.
        least_loss = fitting[stops.means(losses)[fitting].argmin()]
        for end in {int(least_loss), int(fitting[-1])}:
            spent = {name: float(cost[end]) for name, cost in costs.items()}
            objective = rater.objective(trace.scores[np.minimum(stops.last, end), rows], trace.y, spent)
            prefixes.append(Prefix(end + 1, _exit_settings(trace, lead, every), objective, spent))
    return min(prefixes, key=_thrifty_objective, default=None)


def _thrifty_objective(prefix: Prefix) -> float:
    """Returns the objective with a small charge for FLOPs, so that the cheaper of two equal prefixes wins."""
    return (prefix.objective + 1e-6) * (1 + THRIFT * math.log(prefix.costs["flops"]))


def _leads(scores: np.ndarray) -> np.ndarray:
    """Returns how far the best class is ahead of the second."""
    if scores.shape[2] == 2:
        return np.abs(scores[..., 1] - scores[..., 0])
    top = torch.from_numpy(scores).topk(2).values.numpy()
    return top[..., 0] - top[..., 1]


def _exits(trace: Trace, mean_matters: bool) -> Iterator[tuple[float | None, int]]:
    """Yields the leads to try, each with the rounds between its tests. The first is no early exit at all."""
    yield None, 1
    if trace.votes:
        yield from ((lead, 1) for lead in (VOTE_LEADS if mean_matters else SAFE_VOTE_LEADS) if lead < trace.rounds)
        return
    strides = [every for every in STRIDES if trace.rounds / MOST_TESTS < every < trace.rounds]
    if mean_matters:
        yield from itertools.product(LOGIT_LEADS, strides[:MOST_STRIDES])
    else:
        second_longest = strides[-2:-1]
        yield from itertools.product(SAFE_LOGIT_LEADS, second_longest)


def _exit_settings(trace: Trace, lead: float | None, every: int) -> Values:
    if lead is None:
        return {}
    return {"lead": lead} if trace.votes else {"lead": lead, "every": every}


class _Stops:
    """The round after which each row stops, under one early exit."""

    def __init__(self, leads: np.ndarray, lead: float | None, every: int) -> None:
        self.lead = lead
        self.every = every
        rounds = len(leads)
        settled = leads[every - 1 :: every] >= (lead or math.inf)
        self.last = np.where(settled.any(axis=0), settled.argmax(axis=0) * every + every - 1, rounds - 1)
        self._going_on = (np.arange(rounds)[:, None] < self.last).astype(np.float32)

    def means(self, figures: np.ndarray) -> np.ndarray:
        """Returns each prefix's mean of a figure, taken where a row stops or else where the prefix ends."""
        rows = len(self.last)
        of_the_stopped = np.bincount(self.last, figures[self.last, np.arange(rows)], len(figures)).cumsum()
        of_the_others = np.einsum("pr,pr->p", figures, self._going_on)
        return (of_the_others + of_the_stopped) / rows


def _costs(trace: Trace, stops: _Stops) -> dict[str, np.ndarray]:
    """Returns the counted costs of each prefix under one early exit, with its tests."""
    rounds = np.arange(trace.rounds)
    tested = ((rounds + 1) % stops.every == 0) & (trace.votes or stops.lead is not None)
    mean_test = np.zeros(trace.rounds)
    mean_test[tested] = (trace.testing[tested] * (rounds[tested, None] <= stops.last)).mean(axis=1)
    worst_test = np.zeros(trace.rounds)
    worst_test[tested] = trace.testing[0].max()
    costs = {
        "flops": stops.means(trace.flops) + _sums_before(mean_test),
        "flops_worst": trace.worst + _sums_before(worst_test),
        "bytes": trace.bytes,
    }
    if trace.paid.any():
        costs["input_cost"] = stops.means(trace.paid)
    return costs


def _sums_before(tests: np.ndarray) -> np.ndarray:
    """Sums the tests before each round, since the last round of a prefix has none."""
    return np.append(0, tests[:-1]).cumsum()
