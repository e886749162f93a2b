"""How sure a comparison is. Rows are taken to be independent draws."""

import math
from dataclasses import dataclass

import numpy as np

Z95 = 1.959963984540054
RESAMPLES = 2000


def wilson(error: float, rows: int) -> tuple[float, float]:
    """The 95% Wilson interval."""
    pull = Z95**2 / rows
    centre, half = (error + pull / 2) / (1 + pull), math.sqrt(pull * error * (1 - error) + pull**2 / 4) / (1 + pull)
    return (centre - half if error > 0 else 0.0), (centre + half if error < 1 else 1.0)


@dataclass(frozen=True)
class Paired:
    """The first model's mean loss minus the second's on the same rows, its 95% interval, and a two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def paired(first: np.ndarray, second: np.ndarray) -> Paired:
    """McNemar's exact test where the rows that differ all do so by the same amount; otherwise a paired t-test."""
    from scipy import special

    gaps, n = first - second, len(first)
    mean, moved = float(gaps.mean()), gaps[gaps != 0]
    if not len(moved) or np.allclose(np.abs(moved), abs(moved[0])):
        size, more, fewer = abs(float(moved[0])) if len(moved) else 1.0, int((moved > 0).sum()), int((moved < 0).sum())
        # Bonett and Price's interval, which stays honest when few rows differ.
        up, down = (more + 1) / (n + 2), (fewer + 1) / (n + 2)
        half = Z95 * math.sqrt((up + down - (up - down) ** 2) / (n + 2))
        p_value = min(1.0, 2 * float(special.bdtr(min(more, fewer), len(moved), 0.5))) if len(moved) else 1.0
        return Paired(mean, size * (up - down - half), size * (up - down + half), p_value)
    error = float(gaps.std(ddof=1)) / math.sqrt(n)
    half = float(special.stdtrit(n - 1, 0.975)) * error
    return Paired(mean, mean - half, mean + half, 2 * float(special.stdtr(n - 1, -abs(mean) / error)))


def win_shares(losses: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """How often each model has the least mean loss plus `fixed` when the rows are drawn again. Ties go to the first.

    `losses` is models × rows.
    """
    patterns, counts = np.unique(losses, axis=1, return_counts=True)
    random, wins = np.random.default_rng(0), np.zeros(len(losses))
    for _ in range(RESAMPLES // 100):
        means = random.multinomial(counts.sum(), counts / counts.sum(), size=100) @ patterns.T / counts.sum()
        wins += np.bincount((means.round(12) + fixed).argmin(axis=1), minlength=len(losses))
    return wins / RESAMPLES
