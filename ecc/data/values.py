"""What a column's cells mean: numbers, however they are written, or categories."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ecc.data.readers.files import cell_text
from ecc.data.readers.sheet import Cells, Reading
from ecc.errors import EccError, one_of

# Blank only in a column of numbers. Among categories and labels they are text like any other.
BLANKS = pa.array(["", *r"na n/a #n/a <na> n.a. nan null none missing ? - -- – — . \n".split()])
_GROUPING = r"[ '’\x{a0}\x{202f}]"


def _pattern(point: str, other: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}((\{other}|{_GROUPING})\d{{3}})+|[1-9]\d?(\{other}\d\d)+\{other}\d{{3}})"
    return rf"^[-+]?(({whole}(\{point}\d*)?|\{point}\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type))


def distinct(column: Any) -> tuple[list[str], np.ndarray]:
    """The column's values as text, in order of first appearance, and each row's place among them."""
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


def match(values: Sequence[str], known: Sequence[str], any_case: bool) -> np.ndarray:
    """Each value's place in `known`, or -1. If no text is equal, an equal number matches, as 1.0 matches 1."""

    def loose(text: str) -> Any:
        number = as_number(text)
        return (
            number
            if number is not None
            else text.casefold()
            if any_case or text.casefold() in ("true", "false")
            else text
        )

    exact, near = {text: i for i, text in enumerate(known)}, dict[Any, int]()
    for i, text in enumerate(known):
        near[loose(text)] = -1 if loose(text) in near else i
    return np.array([exact[text] if text in exact else near.get(loose(text), -1) for text in values], dtype=np.int64)


@dataclass
class _TextColumn:
    """A text column, stripped of currency signs and the like, and the cells that fit each decimal mark."""

    bare: Any
    percent: np.ndarray
    blank: np.ndarray
    fits: dict[str, np.ndarray]

    @classmethod
    def of(cls, column: Any) -> "_TextColumn":
        bare = pc.replace_substring_regex(
            pc.replace_substring(column, "−", "-"), r"^'|[\s\x{a0}]?[$€£¥%][\s\x{a0}]?", ""
        )
        bare = pc.replace_substring_regex(bare, r"^\((.+)\)$", r"-\1")
        blank = _mask(pc.is_in(pc.utf8_lower(column), BLANKS))
        fits = {mark: _mask(pc.match_substring_regex(bare, pattern)) for mark, pattern in _NUMBERS.items()}
        return cls(bare, _mask(pc.ends_with(column, "%")), blank, fits)

    def marks(self) -> list[str]:
        return [mark for mark, fits in self.fits.items() if (fits | self.blank).all()]

    def numbers(self, mark: str) -> np.ndarray:
        digits = pc.replace_substring_regex(self.bare, rf"^\+|{_GROUPING}|\{',' if mark == '.' else '.'}", "")
        digits = pc.if_else(pa.array(self.blank), "nan", pc.replace_substring(digits, ",", "."))
        return _floats(digits) / np.where(self.percent, 100, 1)


def _mask(flags: Any) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _holds(column: Any, mark: str) -> np.ndarray:
    return _mask(pc.match_substring(column, mark))


def _floats(column: Any) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


class NumberReader:
    """Reads columns of numbers. A column with an unambiguous decimal mark settles the mark of the others."""

    def __init__(self, reading: Reading) -> None:
        one_of(f"{reading.prefix}decimal", reading.decimal, [None, ".", ","])
        self.reading, self.evidence = reading, set[str]()

    def read(self, cells: Cells, names: Sequence[str], strict: bool) -> dict[str, np.ndarray]:
        """Those of `names` that hold numbers, with NaN for blanks. With `strict`, all must."""
        found, texts, columns = {}, {}, dict(zip(cells.names, cells.columns))
        for name in names:
            with suppress(pa.ArrowInvalid):
                if not is_text(columns[name]) or not (cells.semicolons or self.reading.decimal == ","):
                    found[name] = _floats(columns[name])
                    continue
            texts[name] = _TextColumn.of(columns[name])
        self._learn(texts.values())
        if "," in self.evidence and not cells.fractions:  # then a dot that looked like a point may group thousands
            for name in [name for name in found if is_text(columns[name]) and _holds(columns[name], ".").any()]:
                del found[name]
                texts[name] = _TextColumn.of(columns[name])
                self._learn([texts[name]])
        if texts and any(
            is_text(columns[name]) and (values[np.isfinite(values)] % 1).any() for name, values in found.items()
        ):
            self.evidence.add(".")
        for name, text in texts.items():
            marks = [mark for mark in text.marks() if self.reading.decimal in (None, mark)]
            if marks and (strict or not text.blank.all() or not _mask(pc.not_equal(columns[name], "")).any()):
                found[name] = text.numbers(self._mark(cells, name, text, marks))
            elif not marks:
                self._refuse_if_meant_as_numbers(cells, name, text, strict)
        for name, values in found.items():
            if (huge := np.abs(values) > np.finfo(np.float32).max).any():
                what = (
                    "infinity" if np.isinf(values[huge][0]) else f"{values[huge][0]:g}, which is too large for float32"
                )
                raise EccError(
                    f'{cells.source}, line {cells.lines[huge.argmax()]}: "{name}" holds {what}. Mend or blank it.'
                )
        return found

    def _learn(self, texts: Iterable[_TextColumn]) -> None:
        self.evidence |= {marks[0] for text in texts if len(marks := text.marks()) == 1}

    def _mark(self, cells: Cells, name: str, text: _TextColumn, marks: list[str]) -> str:
        dots, commas = _holds(text.bare, "."), _holds(text.bare, ",")
        if len(marks) == 1 or not (dots.any() or commas.any()):
            return marks[0]
        if len(self.evidence) == 1:
            return next(iter(self.evidence))
        if not commas.any() and (not cells.semicolons or (dots | text.blank).all()):
            return "."
        row, key = int((dots | commas).argmax()), f"{self.reading.prefix}decimal"
        raise EccError(
            f'{cells.source}, line {cells.lines[row]}: {cells[name][row]} in "{name}" is ambiguous, as its mark may be '
            f"a decimal mark or may group thousands. Set {key}=. or {key}=, to say which is the decimal mark."
        )

    def _refuse_if_meant_as_numbers(self, cells: Cells, name: str, text: _TextColumn, strict: bool) -> None:
        fits = text.fits[self.reading.decimal] if self.reading.decimal else max(text.fits.values(), key=np.sum)
        either = text.fits["."] | text.fits[","]
        mostly = either.sum() >= 0.8 * (~text.blank).sum() and len(text.bare.filter(pa.array(either)).unique()) > 5
        if strict or mostly:
            row = int((~fits & ~text.blank).argmax())
            what = "has the other decimal mark" if either[row] else "is not a number"
            remedy = "" if strict else ", or list the column in data.categorical or data.drop"
            raise EccError(
                f'{cells.source}, line {cells.lines[row]}: "{cells[name][row]}" {what}, in the column of numbers '
                f'"{name}". Mend or blank it{remedy}.'
            )
