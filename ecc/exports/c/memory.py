"""Planning the arena for a chain of routines.

Their results go to its two ends by turns, so each overwrites the one before last. A routine's scratch lies between.
"""

from collections.abc import Sequence

from ecc.exports.c.text import loop
from ecc.exports.c.writer import CType, Routine, Row, Writer


def copy(c: Writer, row: Row, kind: CType) -> Routine:
    return c.routine("copy", "The same values.", row, Row(row.size, kind), loop("i", row.size, "out[i] = in[i];"))


def in_turn(routines: Sequence[Routine], c: Writer, row: Row) -> Routine:
    """Returns one routine that runs them all. Its input and its output are not in the arena."""
    if not routines or routines[0].in_place:
        routines = [copy(c, row, row.kind), *routines]
    if len(routines) == 1:
        return routines[0]
    producers = [routine for routine in routines if not routine.in_place]
    held = [0, *(routine.out.bytes for routine in producers[:-1]), 0]  # before each of them, and after the last
    arena = max(before + routine.scratch + after for before, routine, after in zip(held, producers, held[1:]))

    calls = []
    target = "in"
    produced = 0
    for routine in routines:
        source = target
        scratch_offset = 0
        if not routine.in_place:
            produced += 1
            to_low_end = produced % 2 == 1
            out_offset = 0 if to_low_end else arena - held[produced]
            target = "out" if produced == len(producers) else routine.out.at(out_offset)
            scratch_offset = held[produced] if to_low_end else held[produced - 1]
        calls.append(routine.call(source, target, scratch_offset))
    return c.routine("chain", "The stages in turn.", row, routines[-1].out, *calls, scratch=arena)
