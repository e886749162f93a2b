"""Reading the file that data.costs names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecc.data.core import Column
from ecc.data.readers.cells import Reading
from ecc.data.readers.files import read_files
from ecc.data.tables.numbers import NumberReader
from ecc.data.tables.values import distinct
from ecc.errors import listing, require, suggestion

Price = tuple[str, float, str, float]  # a column's name and cost, and its group's


def priced(columns: Sequence[Column], path: Path, header: Sequence[str]) -> tuple[Column, ...]:
    """Returns the columns with their prices. `header` names all of the table's, as a dropped one may be priced."""
    costs: dict[str, float] = {}
    groups: dict[str, str] = {}
    shared: dict[str, float] = {}  # each group's cost
    for name, cost, group, group_cost in _read(path):
        require(name in header, f'{path} prices "{name}", which the data does not have.{suggestion(name, header)}')
        require(name not in costs, f'{path} prices "{name}" twice.')
        require(0 <= cost < np.inf, f'{path} must give "{name}" a cost of 0 or more.')
        costs[name] = cost
        groups[name] = group
        if not np.isnan(group_cost) and (group or group_cost):
            require(group, f'{path} gives "{name}" a group_cost, but no group.')
            require(0 <= group_cost < np.inf, f'{path} must give the group "{group}" a cost of 0 or more.')
            require(shared.setdefault(group, group_cost) == group_cost, f'{path} gives the group "{group}" two costs.')
    missing = [f'"{column.name}"' for column in columns if column.name not in costs]
    require(not missing, f"{path} has no price for {listing(missing)}. Give a cost of 0 to what is free.")

    def with_price(column: Column) -> Column:
        group = groups[column.name]
        return replace(column, cost=costs[column.name], group=group or None, group_cost=shared.get(group, 0.0))

    return tuple(map(with_price, columns))


def _read(path: Path) -> list[Price]:
    reading = Reading(header=True, keep_index=True)
    [cells] = read_files([path], reading)
    names = {re.sub(r"[\W_]", "", name.casefold()): name for name in cells.names}  # "Group Cost" is group_cost
    present = listing(cells.names)
    require({"column", "cost"} <= set(names), f"{path} needs the columns column and cost. It has {present}.")

    def texts(key: str) -> list[str]:
        values, places = distinct(cells[names[key]]) if key in names else ([""], np.zeros(len(cells), dtype=int))
        return [" ".join(values[place].split()) for place in places]

    def numbers(key: str) -> list[float]:
        if not any(texts(key)):
            return [np.nan] * len(cells)
        return NumberReader(reading).read(cells, [names[key]], strict=True)[names[key]].values.tolist()

    spellings: dict[str, str] = {}
    groups = [spellings.setdefault(group.casefold(), group) for group in texts("group")]
    return list(zip(texts("column"), numbers("cost"), groups, numbers("groupcost")))
