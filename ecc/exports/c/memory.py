"""Planning the arena for a chain of routines.

Their results go to its two ends by turns, so each overwrites the one before last. A routine's scratch lies between.
"""

from collections.abc import Sequence

from ecc.exports.c.text import loop
from ecc.exports.c.writer import CType, Routine, Row, Writer


def copy(c: Writer, row: Row, kind: CType) -> Routine:
    return c.routine("copy", "The same values.", row, Row(row.size, kind), loop("i", row.size, "out[i] = in[i];"))


def in_turn(routines: Sequence[Routine], c: Writer, row: Row) -> Routine:
    """One routine that runs them all. Its own input and output are not in the arena."""
    if not routines or routines[0].in_place:
        routines = [copy(c, row, row.kind), *routines]
    if len(routines) == 1:
        return routines[0]
    writers = [routine for routine in routines if not routine.in_place]
    held = [0, *(routine.out.bytes for routine in writers[:-1]), 0]  # before each of them, and after the last
    size = max(before + routine.scratch + after for before, routine, after in zip(held, writers, held[1:]))

    calls, target, done = [], "in", 0
    for routine in routines:
        source, scratch = target, 0
        if not routine.in_place:
            done += 1
            low_end = done % 2 == 1
            target = "out" if done == len(writers) else routine.out.at(0 if low_end else size - held[done])
            scratch = held[done] if low_end else held[done - 1]
        calls.append(routine.call(source, target, scratch))
    return c.routine("chain", "The stages in turn.", row, routines[-1].out, *calls, scratch=size)
