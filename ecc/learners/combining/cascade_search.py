"""Choosing a cascade's members and thresholds from the members' stored validation scores.

Good models make only a handful of validation errors, too few to rank thousands of cascades by. So an answer's loss
is its estimated chance of being wrong: a mean of the true label's verdict, the best members' and the member's own.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.data.tables.prices import ColumnPrices
from ecc.learners.base import Member
from ecc.scores.calibration import fit_gain
from ecc.stages.combine import margin, margin_test

SHARES = torch.logspace(-2.4, -0.15, 28)  # of the rows, that a threshold passes on
JUDGES = 3
MOST_MEMBERS = 24


@dataclass(frozen=True)
class Plan:
    members: list[int]
    thresholds: list[float]
    gains: list[float]

    def answers(self, members: Sequence[Member]) -> tuple[Tensor, Tensor]:
        """Scores and FLOPs, less the decision's, on every validation row."""
        scores = torch.zeros_like(members[0].val_scores)
        classes, reached = scores.shape[1], torch.ones(len(scores), dtype=torch.bool)
        flops = torch.full((len(scores),), float(classes), dtype=torch.float64)
        for step, (i, gain) in enumerate(zip(self.members, self.gains)):
            scores = torch.where(reached[:, None], members[i].val_scores * gain, scores)
            flops += reached * members[i].val_flops
            if step < len(self.thresholds):
                flops += reached * margin_test(classes).flops
                reached &= margin(members[i].val_scores) < self.thresholds[step]
        return scores, flops

    def read(self, members: Sequence[Member]) -> Tensor:
        """The columns that each validation row has read by the time that it is answered."""
        reads, reached = _reads(members), torch.ones(len(members[0].val_scores), dtype=torch.bool)
        read = reads[self.members[0]].clone()
        for before, i, threshold in zip(self.members, self.members[1:], self.thresholds):
            reached &= margin(members[before].val_scores) < threshold
            read |= reads[i] & reached[:, None]
        return read


class Search:
    """The loss and cost of every chain of two or three members, at every pair of thresholds, on the masked rows."""

    def __init__(self, members: Sequence[Member], y: Tensor, rows: Tensor, prices: ColumnPrices | None = None) -> None:
        known, classes = rows & (y >= 0), members[0].val_scores.shape[1]
        self.gains = [fit_gain(member.val_scores[known].numpy(), y[known].numpy()) for member in members]
        scores = torch.stack([member.val_scores[rows] for member in members])
        flops = torch.stack([member.val_flops[rows] for member in members])
        losses = _losses(scores * torch.tensor(self.gains)[:, None, None], y[rows]).double()
        self.thresholds = [_thresholds(margin(own)) for own in scores]
        passed = [(margin(own) < cuts[:, None]).double() for own, cuts in zip(scores, self.thresholds)]

        # Both quantities for each member and row, already divided by the number of rows.
        own = torch.stack([losses, flops], dim=1) / len(losses[0])
        test = torch.tensor([0, margin_test(classes).flops], dtype=torch.float64)[:, None] / len(losses[0])
        is_loss = torch.tensor([1.0, 0.0], dtype=torch.float64)[:, None]
        self.tables: list[tuple[tuple[int, ...], Tensor]] = []
        useful = _useful(losses.mean(dim=1), flops.mean(dim=1))
        for a, b in itertools.combinations(useful, 2):
            # A member that passes a row on gives up its loss there, but not its cost.
            start = (own[a] + test).sum(dim=1, keepdim=True) + (1 - is_loss) * 2 * classes
            pair = start + (own[b] - own[a] * is_loss) @ passed[a].T
            self.tables.append(((a, b), pair))
            for c in useful[useful.index(b) + 1 :]:
                if losses[c].mean() < losses[b].mean() < losses[a].mean():
                    further = ((own[c] - own[b] * is_loss)[:, None] * passed[a]) @ passed[b].T
                    self.tables.append(((a, b, c), (pair + test * passed[a].sum(dim=1))[:, :, None] + further))
        self.loss, mean = torch.cat([table.reshape(2, -1) for _, table in self.tables], dim=1)
        plans = torch.tensor([table[0].numel() for _, table in self.tables])
        fixed = torch.tensor([_fixed_costs([members[i] for i in chain]) for chain, _ in self.tables])
        size, worst = fixed.repeat_interleave(plans, dim=0).T
        self.costs = {"flops": mean, "bytes": size, "flops_worst": worst}
        if prices:
            reads = _reads(members)[:, rows]
            self.costs["input_cost"] = torch.cat([_input_costs(own, reads, passed, prices) for own, _ in self.tables])

    def best(self, limits: Mapping[str, float]) -> Plan:
        """The plan of least loss within the limits or, if there is none, the nearest to them."""
        excess = torch.stack([self.costs[name] / limit for name, limit in limits.items()]).amax(dim=0)
        within, cheaper = excess <= max(1, float(excess.min())), 1e-9 * self.costs["flops"] / limits["flops"]
        place = int(torch.where(within, self.loss + cheaper, torch.inf).argmin())
        for chain, table in self.tables:
            if place < table[0].numel():
                picks = divmod(place, table.shape[-1])[3 - len(chain) :]
                thresholds = [float(self.thresholds[i][pick]) for i, pick in zip(chain, picks)]
                return Plan(list(chain), thresholds, [self.gains[i] for i in chain])
            place -= table[0].numel()
        raise AssertionError("the best place lies in some table")


def _fixed_costs(chain: Sequence[Member]) -> tuple[float, float]:
    """Its bytes, with a gain and a threshold for each member, and its FLOPs at worst."""
    classes = chain[0].val_scores.shape[1]
    own = margin_test(classes).flops * (len(chain) - 1) + 2 * classes
    return sum(member.bytes + 8.0 for member in chain), own + sum(member.flops_worst for member in chain)


def _reads(members: Sequence[Member]) -> Tensor:
    return torch.stack([member.val_read for member in members if member.val_read is not None])


def _input_costs(chain: tuple[int, ...], reads: Tensor, passed: Sequence[Tensor], prices: ColumnPrices) -> Tensor:
    """The mean at each of its pairs of thresholds. A column is paid for once, however many members read it."""
    paid = [torch.from_numpy(prices(reads[[*chain[: i + 1]]].any(dim=0).numpy())) for i in range(len(chain))]
    total = paid[0].sum() + passed[chain[0]] @ (paid[1] - paid[0])
    if len(chain) == 3:
        total = total[:, None] + ((paid[2] - paid[1]) * passed[chain[0]]) @ passed[chain[1]].T
    return total.flatten() / len(paid[0])


def _losses(logits: Tensor, y: Tensor) -> Tensor:
    """members × rows."""
    probabilities = logits.softmax(dim=2)
    confidence, answers = probabilities.max(dim=2)
    truth = probabilities.gather(2, y.clamp_min(0).expand(len(logits), -1)[:, :, None])[:, :, 0]
    judges = probabilities[truth.clamp_min(1e-6).log().mean(dim=1).argsort(descending=True)[:JUDGES]].mean(dim=0)
    return 1 - ((answers == y).float() + judges.gather(1, answers.T).T + confidence) / 3


def _thresholds(margins: Tensor) -> Tensor:
    """Half way between two margins that occur, so that rounding moves no validation row across."""
    values = margins.unique()
    above = torch.searchsorted(values, margins.sort().values[(SHARES * len(margins)).long()]).clamp_min(1)
    values = torch.cat([values, values[-1:] * 2 + 1])
    return ((values[above - 1] + values[above]) / 2).unique()


def _useful(losses: Tensor, costs: Tensor) -> list[int]:
    """Members by rising cost, without those that many others beat on both counts."""
    beaten = ((losses[:, None] > losses) & (costs[:, None] >= costs)).sum(dim=1)
    return sorted(beaten.argsort(stable=True)[:MOST_MEMBERS].tolist(), key=lambda i: float(costs[i]))
