"""A column's distinct values, and matching them to known categories, classes or names."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from ecc.data.readers.cells import cell_text
from ecc.data.tables.dates import unambiguous_date

TRUTH = {"false": 0, "true": 1}
_NO_VALUE = ("na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n")  # as programs write an empty cell
# Three digits after a mark may be thousands, so 1,000 and 1.000 are neither 1 nor 1000.
_WHOLE = re.compile(r"([-+]?\d{1,100})([.,](0{1,2}|0{4,}))?")
_FRACTION = re.compile(r"[-+]?(\d*[.,](\d{1,2}|\d{4,})|0[.,]\d{3})")


def is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type))


def distinct(column: Any) -> tuple[list[str], np.ndarray]:
    """Returns a column's values as text, in order of first appearance, and each row's place among them."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    coded = column.dictionary_encode(null_encoding="encode")
    places = coded.indices.to_numpy().astype(np.int64)
    if is_text(column):
        return coded.dictionary.to_pylist(), places
    values = (
        coded.dictionary.to_numpy(zero_copy_only=False) if column.type == pa.float32() else coded.dictionary.to_pylist()
    )
    texts = [*map(cell_text, values)]
    merged = {text: i for i, text in enumerate(dict.fromkeys(texts))}  # NaN and null are both blank
    return list(merged), np.array([merged[text] for text in texts], dtype=np.int64)[places]


def as_number(text: str) -> float | None:
    with suppress(ValueError):
        if "_" not in text and np.isfinite(value := float(text.replace(",", "."))):
            return value
    return None


def match(values: Sequence[str], known: Sequence[str], any_case: bool, typed: bool = False) -> np.ndarray:
    """Returns each value's place in `known`, or -1. Another spelling matches if only one of `known` can be meant.

    `typed` values were numbers in their source, so they have lost any trailing zeros.
    """
    exact = {unicodedata.normalize("NFC", text): i for i, text in enumerate(known)}
    if all(text in exact for text in values):
        return np.array([exact[text] for text in values], dtype=np.int64)
    binary = {text.casefold() for text in known} <= {"", "0", "1", *TRUTH}
    places: dict[Hashable, int] = {}
    for text, i in exact.items():
        key = _meaning(text, any_case, typed, binary)
        places[key] = -1 if key in places else i

    def nearest(text: str) -> int:
        otherwise = exact.get("", -1) if text.casefold() in _NO_VALUE else -1
        return places.get(_meaning(text, any_case, typed, binary), otherwise)

    return np.array([exact[text] if text in exact else nearest(text) for text in values], dtype=np.int64)


def _meaning(text: str, any_case: bool, typed: bool, binary: bool) -> Hashable:
    """Returns what all spellings of one value share. Numbers skip floats, which would merge long codes."""
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if typed and re.fullmatch(r"[-+]?\d*\.\d+", text):
        return Decimal(text)
    if _FRACTION.fullmatch(text):
        return text.replace(",", ".")
    if text.casefold() in TRUTH:
        return TRUTH[text.casefold()] if binary else text.casefold()
    return unambiguous_date(text) or (" ".join(text.casefold().split()) if any_case else text)
