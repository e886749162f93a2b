"""Choosing a cascade's members and thresholds from the members' stored validation scores.

Good models make only a handful of validation errors, too few to rank thousands of cascades by. So an answer's loss
is its estimated chance of being wrong: a mean of the true label's verdict, the best members' and the member's own.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.data.tables.prices import ColumnPrices
from ecc.learners.base import Member
from ecc.scores.calibration import fit_gain
from ecc.stages.combine import margin, margin_test

SHARES = torch.logspace(-2.4, -0.15, 28)  # of the rows, that a threshold passes on
JUDGES = 3  # the best members, whose probabilities help to judge every answer
MOST_MEMBERS = 24  # from which chains are made
STEP_BYTES = 8.0  # a member's gain and threshold


@dataclass(frozen=True)
class Routing:
    """One cascade: its members in turn, the margin below which each passes a row on, and their scores' gains."""

    members: list[int]
    thresholds: list[float]
    gains: list[float]

    def answers(self, members: Sequence[Member]) -> tuple[Tensor, Tensor]:
        """Returns the scores on every validation row, and the FLOPs without those of the final decision."""
        scores = torch.zeros_like(members[0].val_scores)
        classes = scores.shape[1]
        reached = torch.ones(len(scores), dtype=torch.bool)
        flops = torch.full((len(scores),), float(classes), dtype=torch.float64)
        for step, (i, gain) in enumerate(zip(self.members, self.gains)):
            scores = torch.where(reached[:, None], members[i].val_scores * gain, scores)
            flops += reached * members[i].val_flops
            if step < len(self.thresholds):
                flops += reached * margin_test(classes).flops
                reached &= margin(members[i].val_scores) < self.thresholds[step]
        return scores, flops

    def read(self, members: Sequence[Member]) -> Tensor:
        """Marks the columns that each validation row has read by the time that it is answered."""
        reads = _reads(members)
        reached = torch.ones(len(members[0].val_scores), dtype=torch.bool)
        read = reads[self.members[0]].clone()
        for before, i, threshold in zip(self.members, self.members[1:], self.thresholds):
            reached &= margin(members[before].val_scores) < threshold
            read |= reads[i] & reached[:, None]
        return read


class CascadeCandidates:
    """The loss and cost of every chain of two or three members, at every pair of thresholds, on the masked rows."""

    def __init__(self, members: Sequence[Member], y: Tensor, rows: Tensor, prices: ColumnPrices | None = None) -> None:
        known = rows & (y >= 0)
        self.gains = [fit_gain(member.val_scores[known].numpy(), y[known].numpy()) for member in members]
        scores = torch.stack([member.val_scores[rows] for member in members])
        flops = torch.stack([member.val_flops[rows] for member in members])
        losses = _losses(scores * torch.tensor(self.gains)[:, None, None], y[rows]).double()
        margins = [margin(member_scores) for member_scores in scores]
        self.thresholds = [_thresholds(member_margins) for member_margins in margins]
        # For each member, thresholds × rows: 1 where it passes the row on.
        passed = [(member_margins < cuts[:, None]).double() for member_margins, cuts in zip(margins, self.thresholds)]
        self.tables = dict(_tables(losses, flops, passed, classes=scores.shape[2]))

        # From here on, the candidates of all the tables stand in one row.
        self.loss, mean_flops = torch.cat([table.reshape(2, -1) for table in self.tables.values()], dim=1)
        counts = torch.tensor([table[0].numel() for table in self.tables.values()])
        fixed = torch.tensor([_fixed_costs([members[i] for i in chain]) for chain in self.tables])
        size, worst_flops = fixed.repeat_interleave(counts, dim=0).T
        self.costs = {"flops": mean_flops, "bytes": size, "flops_worst": worst_flops}
        if prices:
            reads = _reads(members)[:, rows]
            self.costs["input_cost"] = torch.cat([_input_costs(chain, reads, passed, prices) for chain in self.tables])

    def best(self, limits: Mapping[str, float]) -> Routing:
        """Returns the cascade of least loss within the limits or, if there is none, the nearest to them."""
        excess = torch.stack([self.costs[name] / limit for name, limit in limits.items()]).amax(dim=0)
        within = excess <= max(1, float(excess.min()))
        tie_breaker = 1e-9 * self.costs["flops"] / limits["flops"]  # of equal losses, the cheaper wins
        place = int(torch.where(within, self.loss + tie_breaker, torch.inf).argmin())
        for chain, table in self.tables.items():
            if place < table[0].numel():
                picks = (place,) if len(chain) == 2 else divmod(place, table.shape[-1])
                thresholds = [float(self.thresholds[i][pick]) for i, pick in zip(chain, picks)]
                return Routing(list(chain), thresholds, [self.gains[i] for i in chain])
            place -= table[0].numel()
        raise AssertionError("the best place lies in some table")


def _tables(
    losses: Tensor, flops: Tensor, passed: Sequence[Tensor], classes: int
) -> Iterator[tuple[tuple[int, ...], Tensor]]:
    """Yields each promising chain of members with its table, given their losses and FLOPs as members × rows.

    A table's first axis has the mean loss and the mean FLOPs. It has one more axis for each member but the last, along
    which that member's thresholds lie.
    """
    rows = losses.shape[1]
    # These are divided by the number of rows, so that their sums are means.
    figures = torch.stack([losses, flops], dim=1) / rows
    test = torch.tensor([0, margin_test(classes).flops], dtype=torch.float64)[:, None] / rows
    is_loss = torch.tensor([1.0, 0.0], dtype=torch.float64)[:, None]
    answering = (1 - is_loss) * 2 * classes  # the FLOPs of scaling the scores and of deciding

    def handing_over(giver: int, taker: int) -> Tensor:
        """Returns what passing each row on adds. The giver's loss there is taken back, but its cost is not."""
        return figures[taker] - figures[giver] * is_loss

    useful = _useful(losses.mean(dim=1), flops.mean(dim=1))
    for first, second in itertools.combinations(useful, 2):
        alone = (figures[first] + test).sum(dim=1, keepdim=True) + answering
        pair = alone + handing_over(first, second) @ passed[first].T
        yield (first, second), pair
        for third in useful[useful.index(second) + 1 :]:
            if losses[third].mean() < losses[second].mean() < losses[first].mean():
                tested_again = pair + test * passed[first].sum(dim=1)
                further = (handing_over(second, third)[:, None] * passed[first]) @ passed[second].T
                yield (first, second, third), tested_again[:, :, None] + further


def _fixed_costs(chain: Sequence[Member]) -> tuple[float, float]:
    """Returns a chain's bytes and its FLOPs at worst, neither of which depends on the thresholds."""
    classes = chain[0].val_scores.shape[1]
    routing_flops = margin_test(classes).flops * (len(chain) - 1) + 2 * classes
    size = sum(member.bytes + STEP_BYTES for member in chain)
    return size, routing_flops + sum(member.flops_worst for member in chain)


def _reads(members: Sequence[Member]) -> Tensor:
    return torch.stack([member.val_read for member in members if member.val_read is not None])


def _input_costs(chain: tuple[int, ...], reads: Tensor, passed: Sequence[Tensor], prices: ColumnPrices) -> Tensor:
    """Returns a chain's mean input cost at all its thresholds. A column is paid for once, whoever reads it."""
    paid = [torch.from_numpy(prices(reads[[*chain[: i + 1]]].any(dim=0).numpy())) for i in range(len(chain))]
    total = paid[0].sum() + passed[chain[0]] @ (paid[1] - paid[0])
    if len(chain) == 3:
        total = total[:, None] + ((paid[2] - paid[1]) * passed[chain[0]]) @ passed[chain[1]].T
    return total.flatten() / len(paid[0])


def _losses(logits: Tensor, y: Tensor) -> Tensor:
    """Estimates the chance that each member's answer on each row is wrong, as members × rows."""
    probabilities = logits.softmax(dim=2)
    confidence, answers = probabilities.max(dim=2)
    truth = probabilities.gather(2, y.clamp_min(0).expand(len(logits), -1)[:, :, None])[:, :, 0]
    log_likelihoods = truth.clamp_min(1e-6).log().mean(dim=1)
    judges = probabilities[log_likelihoods.argsort(descending=True)[:JUDGES]].mean(dim=0)
    return 1 - ((answers == y).float() + judges.gather(1, answers.T).T + confidence) / 3


def _thresholds(margins: Tensor) -> Tensor:
    """Returns thresholds half way between margins that occur, so that rounding moves no validation row across."""
    values = margins.unique()
    above = torch.searchsorted(values, margins.sort().values[(SHARES * len(margins)).long()]).clamp_min(1)
    values = torch.cat([values, values[-1:] * 2 + 1])
    return ((values[above - 1] + values[above]) / 2).unique()


def _useful(losses: Tensor, costs: Tensor) -> list[int]:
    """Lists the members by rising cost, without those that many others beat on both loss and cost."""
    beaten = ((losses[:, None] > losses) & (costs[:, None] >= costs)).sum(dim=1)
    return sorted(beaten.argsort(stable=True)[:MOST_MEMBERS].tolist(), key=lambda i: float(costs[i]))
