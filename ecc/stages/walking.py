"""Finding the leaves of many rows in many trees, in a loop that numba compiles. torch takes many times as long."""

import numpy as np
from numba import njit

ROWS_AT_ONCE = 32  # take each step together, so that the processor need not wait for one row's node


@njit(cache=True, nogil=True)
def leaves_and_depths(
    x: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    branch: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    members: np.ndarray,
    row_of_members: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns trees × rows of each. The last four arguments are the fields of `Tests`."""
    leaves = np.empty((len(roots), len(x)), np.int64)
    depths = np.zeros((len(roots), len(x)), np.int64)
    has_sets = len(members) > 1
    is_member = members.ravel()
    branches = branch.ravel()
    for first in range(0, len(x), ROWS_AT_ONCE):
        rows = x[first : first + ROWS_AT_ONCE]
        for tree in range(len(roots)):
            at = leaves[tree, first : first + ROWS_AT_ONCE]
            depth = depths[tree, first : first + ROWS_AT_ONCE]
            at[:] = roots[tree]
            furthest = roots[tree]  # below zero once every row is at a leaf
            while furthest >= 0:
                furthest = -1
                for row in range(len(rows)):
                    here = at[row]
                    node = np.uint64(max(here, 0))  # numba checks a signed index for counting from the end
                    value = rows[row, np.uint64(feature[node])]
                    passed = (value > low[node]) & (value <= high[node])
                    if has_sets and passed:
                        passed = is_member[row_of_members[node] + int(min(max(value, 0), members.shape[1] - 1))]
                    at_a_leaf = here >> 63  # all ones if so, which picks without a jump that could be mispredicted
                    following = (here & at_a_leaf) | (branches[node + node + np.uint64(passed)] & ~at_a_leaf)
                    at[row] = following
                    depth[row] += 1 + at_a_leaf
                    furthest = max(furthest, following)
            for row in range(len(rows)):
                at[row] = -1 - at[row]
    return leaves, depths
