"""The stages that branch, written plainly for one sample and tallying their own steps."""

import numpy as np
import torch

from ecc import stages
from ecc.stages.elementwise import BLANK
from ecc.stages.nodes import ABOVE, AMONG, AT_MOST, EQUAL


def tally_one(stage, row):
    """The outputs for one row, and the FLOPs that they took."""
    if not stage.branches:
        return stage.map(row[None])[0], stage.ops().flops
    plain = {
        stages.Chain: _chain,
        stages.Forest: _forest,
        stages.Trees: _trees,
        stages.Aesa: _aesa,
        stages.Sum: _sum,
        stages.Cascade: _cascade,
    }
    out, flops = plain[type(stage)](stage, row)
    return torch.as_tensor(out, dtype=torch.float32 if row.is_floating_point() else None), flops


def _chain(stage, row):
    total = 0
    for part in stage.stages:
        row, flops = tally_one(part, row)
        total += flops
    return row, total


def leaf_of(nodes, tree, row):
    node, steps = int(nodes.roots[tree]), 0
    while node >= 0:
        node, steps = int(nodes.branch[node, int(passes(nodes, node, row[nodes.feature[node]].item()))]), steps + 1
    return -1 - node, steps


def passes(nodes, node, value):
    test, limit = ABOVE if nodes.test is None else int(nodes.test[node]), nodes.threshold[node].item()
    if value != value or (isinstance(value, int) and value == BLANK):
        return False
    if test != AMONG:
        return {ABOVE: value > limit, AT_MOST: value <= limit, EQUAL: value == limit}[test]
    members = bytes(nodes.sets[nodes.starts[int(limit)] : nodes.starts[int(limit) + 1]].tolist())
    return value >= 0 and bool(int.from_bytes(members, "little") >> int(value) & 1)


def _lead(scores):
    """The top score's lead, and what finding and testing it costs."""
    top, second, flops = -np.inf, -np.inf, 0
    for score in scores.tolist():
        top, second, flops = max(top, score), max(second, min(top, score)), flops + 2
    return top - second, flops + 2


def _forest(stage, row):
    votes, leader, top, second, flops = [0] * stage.classes, 0, 0, 0, 0
    trees = len(stage.nodes.roots)
    for tree in range(trees):
        k, steps = leaf_of(stage.nodes, tree, row)
        votes[k] += 1
        flops += steps + 1
        left = trees - tree - 1
        if not left:
            break
        flops += 1
        if k == leader:
            top = votes[k]
        else:
            second, flops = max(second, votes[k]), flops + 2
            if second > top:
                top, second, leader = second, top, k
        flops += 2
        if top - second >= min(stage.lead, left + 1):
            break
    return votes, flops


def _trees(stage, row):
    scores, flops = stage.bias.clone(), 0
    for tree, column in enumerate(stage.column.tolist()):
        if stage.lead is not None and tree and tree % stage.stride == 0:
            lead, cost = _lead(scores)
            flops += cost
            if lead >= stage.lead:
                break
        leaf, steps = leaf_of(stage.nodes, tree, row)
        scores[column : column + stage.values.shape[1]] += stage.values[leaf]
        flops += steps + stage.values.shape[1]
    return scores, flops


def _aesa(stage, row):
    vectors, x = stage.vectors.double().numpy(), row.double().numpy()
    bounds, found, flops = dict.fromkeys(range(len(vectors)), np.float32(0)), [], 0
    while bounds:
        pivot = min(bounds, key=bounds.get)
        del bounds[pivot]
        distance = np.float32(np.linalg.norm(x - vectors[pivot]))
        found = sorted([*found, (distance, pivot)])[: stage.k]
        flops += 3 * len(x) + 2.5 + stage.k.bit_length() + 1  # the distance, its root, its place, the slack
        reach = found[-1][0] * np.float32(stage.SLACK) if len(found) == stage.k else np.inf
        table = np.linalg.norm(vectors - vectors[pivot], axis=1).astype(np.float32)
        flops += 5 * len(bounds)  # subtract, absolute value, maximum, drop test, minimum
        raised = {i: max(bound, abs(table[i] - distance)) for i, bound in bounds.items()}
        bounds = {i: bound for i, bound in raised.items() if bound <= reach}
    votes = np.bincount([int(stage.labels[i]) for _, i in found], minlength=stage.classes)
    return votes, flops + stage.k


def _sum(stage, row):
    answers = [tally_one(member, row) for member in stage.members]
    total = sum(scores * gain for (scores, _), gain in zip(answers, stage.gains))
    return total, sum(flops + 2 * len(scores) for scores, flops in answers)


def _cascade(stage, row):
    flops = 0
    for member, gain, threshold in zip(stage.members, stage.gains, [*stage.thresholds, None]):
        scores, spent = tally_one(member, row)
        lead, cost = _lead(scores)
        flops += spent + (0 if threshold is None else cost)
        if threshold is None or lead >= threshold:
            return scores * gain, flops + len(scores)
