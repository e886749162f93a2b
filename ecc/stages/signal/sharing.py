"""One front end for all members of an ensemble or a cascade."""

from collections.abc import Sequence

from ecc.stages.base import Chain, Stage
from ecc.stages.combine import Cascade, Sum
from ecc.stages.integer import Quantise
from ecc.stages.saving import to_bytes
from ecc.stages.signal.conv import Conv1d
from ecc.stages.signal.narrowing import FrontEnd


def front_end(model: Stage) -> Stage | None:
    """The stage that takes a model's raw window, if that is a front end."""
    first = next((stage for stage in Chain([model]).stages if not isinstance(stage, Quantise)), None)
    return first if isinstance(first, FrontEnd) else None


def processes_signal(model: Stage) -> bool:
    return any(isinstance(stage, FrontEnd | Conv1d) for stage in model.modules())


def shared_front_end(members: Sequence[Stage]) -> Stage | None:
    fronts = [front for front in map(front_end, members) if front is not None]
    return fronts[0] if len(fronts) == len(members) and len({*map(to_bytes, fronts)}) == 1 else None


def hoisted(stage: Stage) -> Stage:
    """The front end that its members share, and then the members without it."""
    if not isinstance(stage, Sum | Cascade) or (front := shared_front_end(stage.members)) is None:
        return stage
    chains = [list(Chain([member]).stages) for member in stage.members]
    if isinstance(chains[0][0], Quantise):  # integer members, whose ensemble is yet to be converted
        return stage
    return Chain([front, stage.replace(members=[Chain(chain[1:]) for chain in chains])])
