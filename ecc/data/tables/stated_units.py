"""The units that a file states, in its columns' names or in a row under them."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from ecc.data.core import Schema
from ecc.data.readers.cells import Cells
from ecc.errors import EccError

_NAME_AND_UNIT = re.compile(r"(.+?)[ _]*[(\[] *([^()\[\]]+?) *[)\]]")
# Other ways to write one unit. They apply in turn, to text that has no capitals, spaces or brackets.
_SPELLINGS = (
    (r"m/s/s|^ms-2$", "m/s2"),
    (r"^dps$", "deg/s"),
    (r"°|degrees?", "deg"),
    (r"^deg(?=[cf]$)", ""),
    (r"sec(ond)?s?", "s"),
    ("μ", "u"),
)


def with_trained_names(cells: Cells, names: list[str], schema: Schema) -> list[str]:
    """Renames columns that state training's unit in another way, and refuses those that state another unit.

    `names` are the file's, in training's spelling where they match. A log's clock may be in any unit.
    """
    names = list(names)
    given = [_quantity_and_unit(name, cells.units) for name in cells.names]
    places = {name: i for i, name in enumerate(names)}
    unmatched = _unmatched(given, names, set(schema.header))
    clock = [schema.signal.time] if schema.signal and schema.signal.time else []
    for wanted in (*(column.name for column in schema.columns), *clock):
        quantity, unit = _quantity_and_unit(wanted, schema.reading.get("units", {}))
        place = places[wanted] if wanted in places else unmatched.get(quantity)
        if place is None:
            continue
        stated = given[place][1]
        if wanted in clock or (unit and stated and _plain(unit) == _plain(stated)):
            names[place] = wanted
        elif unit and stated:
            raise EccError(
                f'{cells.source} gives "{cells.names[place]}" in {stated}, but "{wanted}" was in {unit} in training. '
                "Convert it."
            )
    return names


def _quantity_and_unit(name: str, row: Mapping[str, str]) -> tuple[str, str | None]:
    parts = _NAME_AND_UNIT.fullmatch(name)
    quantity, unit = parts.groups() if parts else (name, None)
    return quantity.casefold(), row.get(name, unit)


def _unmatched(
    given: Sequence[tuple[str, str | None]], names: Sequence[str], trained: Collection[str]
) -> dict[str, int | None]:
    """Returns the place of each quantity whose name training lacks, or None if several columns have it."""
    places: dict[str, int | None] = {}
    for i, (quantity, _) in enumerate(given):
        if names[i] not in trained:
            places[quantity] = None if quantity in places else i
    return places


def _plain(unit: str) -> str:
    text = re.sub(r"[\s^*·.()\[\]]", "", unicodedata.normalize("NFKC", unit).casefold().replace("−", "-"))
    for pattern, spelling in _SPELLINGS:
        text = re.sub(pattern, spelling, text)
    return text
