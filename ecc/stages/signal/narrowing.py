"""Cutting a front end down to the features that its model reads."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.elementwise import Select


def only_read(stages: Sequence[Stage]) -> list[Stage]:
    """Returns stages with the same outputs, whose front end works out no more than those need."""
    if not stages or not stages[0].is_front_end or (reading := _reader(stages)) is None:
        return list(stages)
    place, reader, needed = reading
    narrowed = [reader, *stages[place + 1 :]]
    for stage in reversed(stages[:place]):
        narrower = stage.for_outputs(needed)
        if len(narrower.outputs) > len(needed):
            narrowed.insert(0, Select(torch.searchsorted(narrower.outputs, needed)))
        narrowed.insert(0, narrower.stage)
        needed = narrower.inputs
    return list(Chain(narrowed).stages)


def _reader(stages: Sequence[Stage]) -> tuple[int, Stage, Tensor] | None:
    """Finds the last stage that can do without its unread inputs, of those before which all can drop outputs.

    Returns its place, the stage as it is for a row of only the inputs that it reads, and those inputs' places.
    """
    furthest = next((place for place, stage in enumerate(stages) if not stage.can_drop_outputs), len(stages) - 1)
    for place in range(furthest, 0, -1):
        if reading := stages[place].on_inputs_read():
            return place, *reading
    return None
