"""ONNX nodes for float matrix products, convolutions and poolings of images, distances and neighbours."""

import math

from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.registry import nodes
from ecc.stages import Aesa, Affine, Conv, Distances, Neighbours, Pool, SparseAffine
from ecc.stages.linear import Weighted
from ecc.stages.search import ROUNDING, distance_products


def finished(stage: Weighted, g: Graph, sums: str) -> str:
    """Applies the layer's step and its bias to its sums."""
    sums = sums if stage.step is None else g.Mul(sums, stage.step)
    return sums if stage.bias is None else g.Add(sums, stage.bias)


def padded_images(stage: Conv | Pool, g: Graph, x: str, value: float) -> str:
    """Returns the rows as the stage's images, with `value` in their borders."""
    window = stage.window_geometry
    images = g.Reshape(x, [0, *stage.shape])
    return g.Pad(images, [0, 0, *window.before, 0, 0, *window.after], value) if window.is_padded else images


@nodes.register
def affine(stage: Affine, g: Graph, x: str) -> str:
    return finished(stage, g, g.MatMul(x, g.float(stage.weight.T)))


@nodes.register
def sparse_affine(stage: SparseAffine, g: Graph, x: str) -> str:
    """Multiplies by the zeros too, since runtimes are quicker with dense matrices."""
    weight = stage.replace(step=None).dense().to(stage.weight.dtype)
    return affine(Affine(weight, stage.bias, stage.step), g, x)


@nodes.register
def convolution(stage: Conv, g: Graph, x: str) -> str:
    images = padded_images(stage, g, x, float(stage.background))
    sums = g.Conv(images, g.float(stage.spread(stage.weight)), strides=stage.window_geometry.stride)
    return g.Flatten(finished(stage, g, sums))


@nodes.register
def pooling(stage: Pool, g: Graph, x: str) -> str:
    pool = g.AveragePool if stage.function == "mean" else g.MaxPool
    window = stage.window_geometry
    images = padded_images(stage, g, x, -math.inf)
    return g.Flatten(pool(images, kernel_shape=window.size, strides=window.stride))


@nodes.register
def distances(stage: Distances, g: Graph, x: str) -> str:
    norm = g.squares(x)
    squares = g.Add(affine(stage.products, g, x), norm)
    return g.Where(g.Less(squares, g.Mul(norm, ROUNDING)), 0.0, squares)


@nodes.register
def neighbours(stage: Neighbours, g: Graph, x: str) -> str:
    _, nearest = g.TopK(affine(stage.products, g, x), [stage.k], largest=0, outputs=2)
    return g.votes(g.Gather(stage.labels, nearest), stage.classes)


@nodes.register
def aesa(stage: Aesa, g: Graph, x: str) -> str:
    """Searches all the vectors. That gives the same votes, since k-AESA only skips vectors that cannot vote."""
    return neighbours(Neighbours(distance_products(stage.vectors), stage.labels, stage.k, stage.classes), g, x)
