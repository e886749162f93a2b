"""`nodes`, with which each kind of stage registers the function that adds its ONNX nodes."""

from functools import singledispatch

from ecc.errors import EccError
from ecc.exports.onnx.graph import Graph
from ecc.stages import Stage


@singledispatch
def nodes(stage: Stage, g: Graph, x: str) -> str:
    """Adds the nodes that apply `stage` to the flat rows `x`, and returns the name of their output."""
    raise EccError(
        f"The stage {type(stage).__name__} has no ONNX form. docs/adding-a-model.md says how to give it one."
    )
