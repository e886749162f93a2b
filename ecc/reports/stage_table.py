"""A run's cost by stage, as the rows of a table whose figures add up to its total as they are shown."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ecc.io.text import count
from ecc.reports.terms import stage_name
from ecc.runs.record import Run

Stage = tuple[str, float | None, int | None]  # its name, its work and its bytes


def stage_table(run: Run, figures: Mapping[str, Any]) -> dict[str, Any]:
    """Returns cycles and flash if the `figures` were measured on a chip, and otherwise FLOPs and bytes."""
    if figures.get("stages"):
        stages = [(stage["stage"], stage["cycles"], stage["flash"]) for stage in figures["stages"]]
        return {"titles": ["Cycles", "Flash"], **_rows(stages)}
    stages = [(stage["stage"], stage["flops"], stage["bytes"]) for stage in run.result["stages"]]
    return {"titles": ["FLOPs", "Size"], **_rows(stages)}


def _rows(stages: list[Stage]) -> dict[str, Any]:
    """Each row has a name, its work as text and as a percentage, and its size."""
    names, works, sizes = zip(*[stage for stage in stages if stage[1:] != (0, 0)])
    total_size = _bytes(None if None in sizes else sum(sizes))
    if None in works:  # a user's model that has no stages cannot be counted
        rows = [[stage_name(name), count(work), None, _bytes(size)] for name, work, size in zip(names, works, sizes)]
        return {"rows": rows, "total": [count(None), total_size]}
    total = round(math.fsum(works), 9)
    shown = zip(names, works, _adding_up(works, count(total)), sizes)
    rows = [
        [stage_name(name), text, round(100 * work / (total or 1)), _bytes(size)] for name, work, text, size in shown
    ]
    return {"rows": rows, "total": [count(total), total_size]}


def _adding_up(parts: Sequence[float], total: str) -> list[str]:
    """Writes the parts with the total's decimals. As many are rounded up as it takes, the nearest to that first."""
    places = len(total.partition(".")[2])
    exact = [round(part * 10**places, 6) for part in parts]
    whole = [math.floor(part) for part in exact]
    missing = int(total.replace(",", "").replace(".", "")) - sum(whole)
    for place in sorted(range(len(parts)), key=lambda place: whole[place] - exact[place])[:missing]:
        whole[place] += 1
    return [f"{part / 10**places:,.{places}f}" for part in whole]


def _bytes(size: int | None) -> str:
    return "–" if size is None else f"{size:,.0f} B"
