"""A model's scores and costs, by our formulas and by fvcore."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ecc.cost import Ops
from ecc.errors import require
from ecc.stages import Cascade, Chain, Stage
from ecc.stages.base import DISTANCES, Decide
from ecc.stages.foreign import foreign_part
from ecc.stages.hardware import blocks_of
from ecc.stages.saving import on_host


@dataclass(frozen=True)
class Measured:
    """Scores on the host and, if the model branches, tallies: stages × rows × kinds of operation."""

    scores: np.ndarray
    tallies: np.ndarray | None

    @property
    def flops(self) -> np.ndarray | None:
        """Returns each row's FLOPs, without those of the decision."""
        return None if self.tallies is None else Ops(*self.tallies.sum(axis=0).T[:DISTANCES]).flops  # type: ignore[return-value]


@torch.no_grad()
def measure(model: Chain, x: Tensor, cost_rows: int | None = None) -> Measured:
    """Tallies every row or, given `cost_rows`, at most that many, evenly spaced."""
    if cost_rows == 0 or not model.branches:
        return Measured(_finite(model.map(x)), None)
    if cost_rows is not None and cost_rows < len(x):
        sample = torch.arange(cost_rows, device=x.device) * len(x) // cost_rows
        return Measured(_finite(model.map(x)), measure(model, x[sample]).tallies)
    scores = []
    tallies = []
    for block in blocks_of(x, model.width):
        costs = []
        for stage in model.stages:
            block, cost = stage.measure(block)
            costs.append(cost)
        scores.append(block)
        tallies.append(torch.stack(costs))
    return Measured(_finite(torch.cat(scores)), torch.cat(tallies, dim=1).cpu().numpy())


def settled(model: Chain, x: Tensor) -> list[int] | None:
    """Counts the rows that each member of a cascade answers. For any other model it returns None."""
    for i, stage in enumerate(model.stages):
        if isinstance(stage, Cascade):
            return stage.settled(Chain(list(model.stages[:i])).map(x))
    return None


def _finite(scores: Tensor) -> np.ndarray:
    values = scores.cpu().numpy()
    require(
        np.isfinite(values).all(),
        "The model's scores overflow or are NaN on some rows. Scale the features, or lower kernel.degree.",
    )
    return values


def costs(
    model: Chain, classes: int, sample: Tensor, val: Measured, test: Measured, facts: dict[str, Any]
) -> dict[str, Any]:
    """Returns the cost columns of a run, and its audit stage by stage. `sample` is one row."""
    stages: list[Stage] = [*model.stages, Decide(classes)]
    ops = [stage.ops() for stage in stages]
    worst = sum(ops, Ops()).flops
    traced: list[Any] = [None] * len(stages)
    by_paper = facts.get("flops_paper")
    if val.tallies is None:
        from ecc.cost.audit import trace

        traced = trace(nn.Sequential(*on_host(stages)), sample.cpu())
    else:
        means = val.tallies.mean(axis=1)
        ops[:-1] = [Ops(*row[:DISTANCES].tolist()) for row in means]
        if "flops_paper_per_distance" in facts and by_paper is not None:
            facts["distances"] = float(means[:, DISTANCES].sum())
            by_paper += facts["flops_paper_per_distance"] * facts["distances"]

    total = sum(ops, Ops())
    foreign = foreign_part(model)
    size: int | None = model.n_bytes()
    if foreign is not None:
        size = None if foreign.size is None else model.n_bytes() + foreign.size
    return {
        "flops": _number(total.flops),
        "flops_test": _number(total.flops if test.flops is None else test.flops.mean() + classes),
        "flops_worst": _number(worst),
        "flops_fvcore": traced[0] and _number(sum(count.ops.flops for count in traced)),
        "flops_paper": by_paper and _number(by_paper),
        "macs_fvcore": traced[0] and _number(sum(count.macs for count in traced)),
        "bytes": size,
        "parameters": None if foreign else model.n_parameters(),
        "ops": {kind: _number(count) for kind, count in asdict(total).items()},
        "stages": [*map(_stage_costs, stages, ops, traced)],
    }


def _stage_costs(stage: Stage, ops: Ops, traced: Any) -> dict[str, Any]:
    audit = {"flops_fvcore": traced and _number(traced.ops.flops), "macs_fvcore": traced and _number(traced.macs)}
    size = None if foreign_part(stage) is stage else stage.n_bytes()
    return {"stage": stage.describe(), "flops": _number(ops.flops), **audit, "bytes": size}


def _number(value: float) -> float | None:
    """Prepares a count for JSON, with a whole number as an int and an unknown one as None."""
    if math.isnan(value):
        return None
    return int(value) if value % 1 == 0 else float(value)
