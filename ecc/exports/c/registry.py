"""`emit`, with which each kind of stage registers the function that writes its C."""

from functools import singledispatch

from ecc.errors import EccError
from ecc.exports.c.writer import Routine, Row, Writer
from ecc.stages import Stage


@singledispatch
def emit(stage: Stage, c: Writer, row: Row) -> Routine:
    """Adds the C function that applies `stage` to a `row`."""
    raise EccError(f"The stage {type(stage).__name__} has no C form. docs/adding-a-model.md says how to give it one.")
