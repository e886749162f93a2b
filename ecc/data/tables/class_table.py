"""A small table with a row for each class: a cost matrix, or priors."""

import math
from pathlib import Path
from typing import Any

from ecc.data.readers.cells import Reading
from ecc.data.readers.files import read_files
from ecc.data.tables.numbers import NumberReader
from ecc.data.tables.values import distinct
from ecc.errors import require


def read_class_table(path: Path, matrix: bool) -> dict[Any, Any]:
    """Returns each class's number or, for a `matrix`, its numbers by column name, without the blanks."""
    reading = Reading(header=True, keep_index=True)
    [cells] = read_files([path], reading)
    require(len(cells.names) > 1, f"{path} needs a header, a first column of classes, and then numbers.")
    names, places = distinct(cells.columns[0])
    numbers = NumberReader(reading).read(cells, cells.names[1:], strict=True)
    rows = {
        names[place]: {name: float(numbers[name].values[i]) for name in cells.names[1:]}
        for i, place in enumerate(places)
    }
    if not matrix:
        return {label: row[cells.names[1]] for label, row in rows.items()}
    return {label: {name: row[name] for name in row if not math.isnan(row[name])} for label, row in rows.items()}
