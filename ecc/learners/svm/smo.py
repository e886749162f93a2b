"""Sequential minimal optimisation of one machine, with second-order choice of pairs (Fan, Chen and Lin, 2005).

A step moves two coefficients, and takes two passes over the rows. That is too little work for torch, whose every
operation takes microseconds to start, so numba compiles these loops. They are written so that it can vectorise them.
The kernel is a Gaussian.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

INDEX_BITS = 15
MOST_ROWS = 2**INDEX_BITS
BARRED = np.float32(1e30)  # is taken from the gradient of a row that may not rise, and added where it may not fall
LEAST_CURVATURE = np.float32(1e-7)  # between two equal rows there is none
LEAST_EXPONENT = np.float32(-100)  # smaller powers of 2 would be subnormal, and slow
# Of 2 to a power within ±1/2, the highest first. What is left out is below float32's rounding.
TAYLOR = tuple(np.float32(math.log(2) ** order / math.factorial(order)) for order in range(7, -1, -1))

compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class Source(NamedTuple):
    """Where a machine's kernel values come from: the `matrix` of all rows or, if that is empty, its two factors."""

    rows: np.ndarray  # the machine's, among all
    matrix: np.ndarray
    left: np.ndarray  # all rows × features
    right: np.ndarray  # features × the machine's rows


class Held(NamedTuple):
    """The kernel rows that have been worked out. −1 stands for no slot, and for no row."""

    values: np.ndarray  # slots × rows
    slot_of: np.ndarray
    row_in: np.ndarray
    taken: np.ndarray  # its one entry counts how often a slot has been taken


@compiled
def _ranked(value: Any, row: int) -> np.int32:
    """Packs a value's leading bits and its row into an integer that sorts as the value does.

    A compiler vectorises the maximum of integers, but not the search for the place of the largest float.
    """
    bits = np.float32(value).view(np.int32)
    rising = np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
    return np.int32((rising & -MOST_ROWS) | row)


@compiled
def _extremes(gradient: np.ndarray, no_rise: np.ndarray, no_fall: np.ndarray, bias: np.float32) -> tuple[int, int]:
    """Returns the rows that most want to rise and to fall. Near the `bias`, the leading bits tell the most."""
    top = bottom = np.int32(-(2**31))
    for row in range(len(gradient)):
        top = max(top, _ranked(gradient[row] - bias - no_rise[row], row))
        bottom = max(bottom, _ranked(bias - gradient[row] - no_fall[row], row))
    return top & (MOST_ROWS - 1), bottom & (MOST_ROWS - 1)


@compiled
def _partner(gradient: np.ndarray, no_fall: np.ndarray, highest: np.float32, similarity: np.ndarray) -> int:
    """Returns the row whose fall gains most, together with the rise of the row that has the `highest` gradient."""
    best = np.int32(0)
    for row in range(len(gradient)):
        slope = max(highest - gradient[row] - no_fall[row], np.float32(0))
        curvature = max(np.float32(1) - similarity[row], LEAST_CURVATURE)
        best = max(best, _ranked(slope * slope / curvature, row))
    return best & (MOST_ROWS - 1)


@compiled
def _gaussians(exponents: np.ndarray) -> None:
    """Raises 2 to each of these, in place, by a polynomial. A call to the C library could not be vectorised."""
    for place in range(len(exponents)):
        exponent = min(max(exponents[place], LEAST_EXPONENT), np.float32(0))
        whole = np.floor(exponent + np.float32(0.5))
        rest = exponent - whole
        power = np.float32(0)
        for coefficient in TAYLOR:
            power = power * rest + coefficient
        exponents[place] = power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled
def _work_out(source: Source, row: int, values: np.ndarray) -> None:
    """Writes one row's kernel values with all of the machine's rows."""
    if len(source.matrix):
        whole = source.matrix[source.rows[row]]
        for place in range(len(values)):
            values[place] = whole[source.rows[place]]
        return
    values[:] = 0
    for feature in range(len(source.right)):
        factor = source.left[source.rows[row], feature]
        column = source.right[feature]
        for place in range(len(values)):
            values[place] += factor * column[place]
    _gaussians(values)


@compiled
def _kernel_row(source: Source, held: Held, row: int, in_use: int) -> np.ndarray:
    """Returns one row's kernel values. The oldest that are held make way, but for those of the row `in_use`."""
    if len(source.rows) == len(source.matrix):
        return source.matrix[row]
    if held.slot_of[row] < 0:
        slot = held.taken[0] % len(held.values)
        if slot == held.slot_of[in_use]:
            held.taken[0] += 1
            slot = held.taken[0] % len(held.values)
        held.taken[0] += 1
        if held.row_in[slot] >= 0:
            held.slot_of[held.row_in[slot]] = -1
        held.row_in[slot] = row
        held.slot_of[row] = slot
        _work_out(source, row, held.values[slot])
    return held.values[held.slot_of[row]]


@compiled
def optimise(
    source: Source, targets: np.ndarray, C: float, tolerance: float, most_steps: int, most_held: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Trains a machine on `targets` of ±1, and holds no more than so many rows of its kernel matrix.

    Returns the coefficients, their gradient and the number of steps. The gradient is summed anew in float64, so that
    the caller can tell the true gap.
    """
    count = len(targets)
    high = (targets > 0) * C
    low = high - C
    beta = np.zeros(count)
    gradient = targets.astype(np.float32)
    no_rise = (targets < 0) * BARRED
    no_fall = (targets > 0) * BARRED
    values = np.empty((most_held, count), np.float32)
    held = Held(values, np.full(count, -1), np.full(most_held, -1), np.zeros(1, np.int64))
    bias = np.float32(0)
    steps = 0
    while steps < most_steps:
        up, down = _extremes(gradient, no_rise, no_fall, bias)
        bias = (gradient[up] + gradient[down]) / np.float32(2)
        if gradient[up] - gradient[down] <= tolerance:
            break
        of_up = _kernel_row(source, held, up, up)
        down = _partner(gradient, no_fall, gradient[up], of_up)
        of_down = _kernel_row(source, held, down, up)

        best_move = (gradient[up] - gradient[down]) / (2 * max(1 - of_up[down], LEAST_CURVATURE))
        room_up = high[up] - beta[up]
        room_down = beta[down] - low[down]
        move = min(best_move, room_up, room_down)
        beta[up] = high[up] if move == room_up else beta[up] + move
        beta[down] = low[down] if move == room_down else beta[down] - move
        for row in (up, down):
            no_rise[row] = BARRED if beta[row] >= high[row] else 0
            no_fall[row] = BARRED if beta[row] <= low[row] else 0
        for row in range(count):
            gradient[row] -= np.float32(move) * (of_up[row] - of_down[row])
        steps += 1

    exact = targets.copy()
    for vector in range(count):
        if beta[vector] != 0:
            values = _kernel_row(source, held, vector, vector)
            weight = beta[vector]
            for row in range(count):
                exact[row] -= weight * values[row]
    return beta, exact, steps
