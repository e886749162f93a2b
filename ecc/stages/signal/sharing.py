"""One front end for all members of an ensemble or a cascade."""

from collections.abc import Sequence

from ecc.stages.base import Chain, Stage
from ecc.stages.combine import Combination
from ecc.stages.integer import Quantise
from ecc.stages.saving import to_bytes


def front_end(model: Stage) -> Stage | None:
    """Returns the stage that takes a model's raw window, if that is a front end."""
    first = next((stage for stage in Chain([model]).stages if not isinstance(stage, Quantise)), None)
    return first if first is not None and first.is_front_end else None


def processes_signal(model: Stage) -> bool:
    """Tells whether any stage of a model makes use of the order of a signal's readings."""
    return any(isinstance(part, Stage) and part.follows_time for part in model.modules())


def shared_front_end(members: Sequence[Stage]) -> Stage | None:
    """Returns the front end that every member starts with, if they all have the very same."""
    fronts = [front for front in map(front_end, members) if front is not None]
    all_alike = len(fronts) == len(members) and len({*map(to_bytes, fronts)}) == 1
    return fronts[0] if all_alike else None


def hoisted(stage: Stage) -> Stage:
    """Moves a front end that all members of `stage` share out of them, and in front of it."""
    if not isinstance(stage, Combination) or (front := shared_front_end(stage.members)) is None:
        return stage
    chains = stage.member_stages()
    if isinstance(chains[0][0], Quantise):  # integer members, whose ensemble is yet to be converted
        return stage
    return Chain([front, stage.replace(members=[Chain(chain[1:]) for chain in chains])])
