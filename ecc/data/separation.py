"""What a split keeps together, and so whom the test figures hold for."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["row", "clip", "group", "recording", "time"]


@dataclass(frozen=True)
class Separation:
    """Rows and clips count as independent draws. For any other unit, `Split.units` tells which rows belong together."""

    unit: Unit = "row"
    name: str | None = None  # of the column that holds the groups; None where a pattern finds them in files' names
    shared: bool = False  # some groups have both training and test rows
    suggested_group: str | None = None  # a value for data.group that the files' names suggest, if none was given
    suggested_values: tuple[str, ...] = ()  # the groups that it would find
