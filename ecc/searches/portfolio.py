"""What a search tries first: the candidates that did best together on other data of the same shape.

`benchmarks/portfolio.py` learns them, and writes portfolio.json. An entry names a family, and only those of its values
that differ from the family's own guess, which scales itself to the data.
"""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ecc.io.files import read_json
from ecc.learners.space import Problem, Range, Values
from ecc.searches.distributions import Ranges

FILE = Path(__file__).with_name("portfolio.json")
FEW_ROWS = 1000


@dataclass(frozen=True)
class Entry:
    family: str
    values: Values

    def within(self, ranges: Ranges) -> Values:
        """Returns those of its values that a study draws, each moved into its range."""
        values = {}
        for name, value in self.values.items():
            allowed = ranges.get(name, ())
            if isinstance(allowed, Range):
                nearest = min(max(value, allowed.low), allowed.high)
                values[name] = round(nearest) if allowed.whole else nearest
            elif value in allowed:
                values[name] = value
        return values


def shape_of(problem: Problem) -> str:
    """Names all that a portfolio knows of a problem: its kind of data, its size, and whether its cost is limited."""
    if problem.one_class or problem.hops:
        kind = "one class" if problem.one_class else "events"
    elif problem.signal:
        kind = "sound" if problem.signal.audio else "signal"
    else:
        kind = "images" if problem.image_shape else "table"
    size = "few rows" if problem.rows < FEW_ROWS else "many rows"
    limited = min(problem.flops, problem.bytes) < math.inf
    return f"{kind}, {size}, {'limited' if limited else 'free'}"


def portfolio_for(problem: Problem) -> list[Entry]:
    """Returns the entries in the order in which to try them. Some shapes have none."""
    return [Entry(**entry) for entry in _learned().get(shape_of(problem), [])]


def favourite_family(problem: Problem) -> str | None:
    """Names the first entry's family, where that is likelier to be best than whichever errs least on so few rows."""
    entries = portfolio_for(problem) if shape_of(problem).startswith("signal, few rows") else []
    return entries[0].family if entries else None


@cache
def _learned() -> dict[str, list[dict]]:
    return read_json(FILE)
