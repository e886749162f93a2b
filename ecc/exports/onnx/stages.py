"""ONNX nodes for the stages that hold other stages. Register a new stage's nodes with `@nodes.register`.

A graph runs all its nodes on all rows, so trees and cascades give their early exits' answers but do all the work.
"""

from functools import reduce

# Importing these modules registers their stages.
from ecc.exports.onnx import (  # noqa: F401
    dilated,
    elementwise,
    guard,
    integer_spectrogram,
    integer_statistics,
    integers,
    products,
    signals,
    threshold,
    trees,
)
from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.registry import nodes
from ecc.stages import Cascade, Chain, Parallel, Sum


@nodes.register
def _chain(chain: Chain, g: Graph, x: str) -> str:
    for stage in chain.stages:
        x = nodes(stage, g, x)
    return x


@nodes.register
def _parallel(stage: Parallel, g: Graph, x: str) -> str:
    results = [nodes(path, g, x) for path in stage.paths]
    return g.Concat(*results, axis=1) if stage.side_by_side else reduce(g.Add, results)


@nodes.register
def _sum(stage: Sum, g: Graph, x: str) -> str:
    weighted = [g.Mul(nodes(member, g, x), gain) for member, gain in zip(stage.members, stage.gains)]
    return reduce(g.Add, weighted)


@nodes.register
def _cascade(stage: Cascade, g: Graph, x: str) -> str:
    answer = g.Mul(nodes(stage.members[-1], g, x), stage.gains[-1])
    for place in reversed(range(len(stage.thresholds))):
        scores = nodes(stage.members[place], g, x)
        unsure = g.Less(g.margin(scores), stage.thresholds[place])
        answer = g.Where(unsure, answer, g.Mul(scores, stage.gains[place]))
    return answer
