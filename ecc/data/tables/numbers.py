"""Columns of numbers, however they are written."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ecc.data.core import Column
from ecc.data.readers.cells import BLANKS, Cells, Reading
from ecc.data.tables.values import TRUTH, is_text
from ecc.errors import EccError

UNITS = "%$€£¥"
_GROUPING = r"[ '’\x{a0}\x{202f}]"


def _pattern(point: str, other: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}((\{other}|{_GROUPING})\d{{3}})+|[1-9]\d?(\{other}\d\d)+\{other}\d{{3}})"
    return rf"^[-+]?(({whole}(\{point}\d*)?|\{point}\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# A number with a remark on it, as in <0.5, ~3, 7.8-, 12*, 4.1±0.2 or 3.5 mg/L.
_QUALIFIED = r"^([<>≤≥~≈=]+|ca?\.)? ?[-+]?\d*[.,]?\d+([eE][-+]?\d+)? ?([-+*?]+|(±|\+/-) ?[\d.,]+|[\pL°][\pL/²³]{0,5})?$"
FEW_NUMBERS = 5  # different ones; a column with no more may be grades or codes
MANY_NUMBERS = 20
FEW_WORDS = 3  # different ones, such as ND or trace, that may stand among measurements


@dataclass
class _TextColumn:
    """A text column, stripped of currency signs and the like, and the cells that fit each decimal mark."""

    bare: Any
    units: dict[str, np.ndarray]  # each sign that occurs, and the cells that have it
    blank: np.ndarray
    fits: dict[str, np.ndarray]

    @classmethod
    def of(cls, column: Any) -> "_TextColumn":
        bare = pc.replace_substring_regex(
            pc.replace_substring(column, "−", "-"), r"^'|[\s\x{a0}]?[$€£¥%][\s\x{a0}]?", ""
        )
        bare = pc.replace_substring_regex(bare, r"^\((.+)\)$", r"-\1")
        blank = _mask(pc.is_in(pc.utf8_lower(column), pa.array(BLANKS)))
        fits = {mark: _mask(pc.match_substring_regex(bare, pattern)) for mark, pattern in _NUMBERS.items()}
        units = {sign: cells for sign in UNITS if (cells := _holds(column, sign)).any()}
        return cls(bare, units, blank, fits)

    def marks(self) -> list[str]:
        return [mark for mark, fits in self.fits.items() if (fits | self.blank).all()]

    def is_meant_as_numbers(self) -> bool:
        """Tells measurements, of which some are not plain numbers, from categories, of which some are."""
        plain = self.fits["."] | self.fits[","]
        numeric = plain | _mask(pc.match_substring_regex(self.bare, _QUALIFIED))
        fractions = numeric & _mask(pc.match_substring_regex(self.bare, r"[.,]\d"))
        numbers = self._different(plain)
        if numeric.sum() >= 0.8 * (~self.blank).sum():
            return numbers > FEW_NUMBERS or self._different(fractions) > MANY_NUMBERS
        measured = numbers > (FEW_NUMBERS if fractions.any() else MANY_NUMBERS)
        return measured and self._different(~numeric & ~self.blank) <= FEW_WORDS

    def _different(self, cells: np.ndarray) -> int:
        return len(self.bare.filter(pa.array(cells)).unique())

    def numbers(self, mark: str) -> np.ndarray:
        digits = pc.replace_substring_regex(self.bare, rf"^\+|{_GROUPING}|\{',' if mark == '.' else '.'}", "")
        digits = pc.if_else(pa.array(self.blank), "nan", pc.replace_substring(digits, ",", "."))
        return _floats(digits) / np.where(self.units.get("%", False), 100, 1)


def _mask(flags: Any) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _holds(column: Any, mark: str) -> np.ndarray:
    return _mask(pc.match_substring(column, mark))


def _floats(column: Any) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Numbers:
    """A column as float64, with NaN for blanks, and how it was written."""

    values: np.ndarray
    decimal: str | None = None
    units: dict[str, np.ndarray] = field(default_factory=dict)

    def without_percent(self) -> np.ndarray:
        """Marks the cells that a missing percent sign would change."""
        return (np.nan_to_num(self.values) != 0) & ~self.units.get("%", np.False_)

    @property
    def unit(self) -> str | None:
        """Gives the sign that the cells have, "" if they have none, or None if they differ."""
        mixed = len(self.units) > 1 or ("%" in self.units and self.without_percent().any())
        return None if mixed else "".join(self.units)


class NumberReader:
    """Reads the chunks of one file.

    A column's decimal mark is the one that its cells allow. If they allow both, it is the one that the file's other
    columns show and, failing that, the one that the column had in training.
    """

    def __init__(self, reading: Reading, trained: Iterable[Column] = ()) -> None:
        self.reading = reading
        self.trained = {column.name: column for column in trained}
        self.evidence = set[str]()  # marks that the file has shown
        self.assumed = set[str]()  # marks that were taken from training

    def read(self, cells: Cells, names: Sequence[str], strict: bool) -> dict[str, Numbers]:
        """Reads those of the columns `names` that hold numbers. If `strict`, all must."""
        cells.require_saved(names)
        everything = dict(zip(cells.names, cells.columns))
        columns = {name: self._truth_as_digits(name, everything[name]) for name in names}
        parsed, texts = self._sort(cells, columns)
        for name, text in texts.items():
            marks = [mark for mark in text.marks() if self.reading.decimal in (None, mark)]
            if not marks:
                self._refuse_if_meant_as_numbers(cells, name, text, strict)
            elif strict or not text.blank.all() or not _mask(pc.not_equal(columns[name], "")).any():
                mark = self._mark(cells, name, text, marks)
                parsed[name] = Numbers(text.numbers(mark or marks[0]), mark, text.units)
        for name, numbers in parsed.items():
            _check_range(cells, name, numbers.values)
            if name in self.trained:
                self._check_unit(cells, self.trained[name], numbers)
        return parsed

    def file_mark(self) -> str | None:
        """Returns the decimal mark of the file as a whole, if it has one."""
        return self.reading.decimal or (next(iter(self.evidence)) if len(self.evidence) == 1 else None)

    def _truth_as_digits(self, name: str, column: Any) -> Any:
        if is_text(column) and name in self.trained and self.trained[name].boolean:
            for word, digit in {**TRUTH, "no": 0, "yes": 1}.items():
                column = pc.replace_substring_regex(column, f"(?i)^({word}|{word[0]})$", str(digit))
        return column

    def _sort(self, cells: Cells, columns: dict[str, Any]) -> tuple[dict[str, Numbers], dict[str, _TextColumn]]:
        """Returns the columns that Arrow can parse as they are, which is quick, and the rest as text.

        It gathers evidence of the decimal mark on the way.
        """
        plain = {}
        texts = {}
        for name, column in columns.items():
            comma = self.reading.decimal == "," or (self._trained_mark(name) == "," and not self.reading.decimal)
            with suppress(pa.ArrowInvalid):
                if not is_text(column) or not (cells.semicolons or comma):
                    plain[name] = _floats(column)
                    continue
            texts[name] = _TextColumn.of(column)
        self._learn(texts.values())
        dotted = {name for name in plain if is_text(columns[name]) and _holds(columns[name], ".").any()}
        if "," in self.evidence and not cells.fractions:  # then a dot may group thousands
            for name in dotted:
                del plain[name]
                texts[name] = _TextColumn.of(columns[name])
            self._learn(texts[name] for name in dotted)
        if any((np.nan_to_num(plain[name], posinf=0, neginf=0) % 1).any() for name in dotted if name in plain):
            self.evidence.add(".")
        return {name: Numbers(values, "." if name in dotted else None) for name, values in plain.items()}, texts

    def _learn(self, texts: Iterable[_TextColumn]) -> None:
        self.evidence |= {marks[0] for text in texts if len(marks := text.marks()) == 1}

    def _trained_mark(self, name: str) -> str | None:
        return self.trained[name].decimal if name in self.trained else None

    def _mark(self, cells: Cells, name: str, text: _TextColumn, marks: list[str]) -> str | None:
        """Settles a column's decimal mark among the `marks` that it allows. Returns None if no cell has one."""
        dots = _holds(text.bare, ".")
        commas = _holds(text.bare, ",")
        if not (dots.any() or commas.any()):
            return None
        row = int((dots | commas).argmax())
        key = f"{self.reading.prefix}decimal"
        remedy = f"Set {key}=. or {key}=, to say which is the decimal mark."
        if self.assumed and self.evidence - self.assumed and not self.assumed & self.evidence:
            raise EccError(f"{cells.source} has another decimal mark than in training, but shows it late. {remedy}")
        if len(marks) == 1:
            return marks[0]
        if cells.fractions and not commas.any():
            return "."
        if mark := self.file_mark():
            return mark
        if mark := self._trained_mark(name):
            self.assumed.add(mark)
            self.reading.notes.append(f'Read "{name}" with the decimal mark of training, "{mark}"; {key} sets another.')
            return mark
        if not commas.any() and (not cells.semicolons or (dots | text.blank).all()):
            return "."
        raise EccError(
            f'{cells.where(name, row)} in "{name}" is ambiguous, as its mark may be a decimal mark or may group '
            f"thousands. {remedy}"
        )

    def _check_unit(self, cells: Cells, column: Column, numbers: Numbers) -> None:
        """Refuses another sign than training's. A missing % only warns, if the number has a fraction's size."""
        name = column.name
        unit = column.unit
        if unit and (other := [sign for sign in numbers.units if sign != unit]):
            where = cells.where(name, numbers.units[other[0]].argmax())
            raise EccError(f'{where} is in {other[0]}, but "{name}" was in {unit} in training. Convert it.')
        if unit == "%" and (bare := numbers.without_percent()).any():
            if (large := bare & (np.abs(numbers.values) > max(1, 10 * abs(column.typical)))).any():
                where = cells.where(name, large.argmax())
                raise EccError(f'{where} has no % sign, but "{name}" had one in training. Add the sign.')
            self.reading.warn(f'"{name}" had % signs in training. Numbers without one count as fractions: 0.5 is 50%.')
        if unit == "" and "%" in numbers.units:
            if abs(column.typical) > 1:
                where = cells.where(name, numbers.units["%"].argmax())
                raise EccError(f'{where} has a % sign, but "{name}" had none in training. Write it as training did.')
            self.reading.warn(f'"{name}" had no % signs in training. Numbers with one count as fractions: 50% is 0.5.')

    def _refuse_if_meant_as_numbers(self, cells: Cells, name: str, text: _TextColumn, strict: bool) -> None:
        fits = text.fits[self.reading.decimal] if self.reading.decimal else max(text.fits.values(), key=np.sum)
        either = text.fits["."] | text.fits[","]
        if strict or text.is_meant_as_numbers():
            row = int((~fits & ~text.blank).argmax())
            what = "has the other decimal mark" if either[row] else "is not a number"
            remedy = "" if strict else ", or list the column in data.categorical or data.drop"
            raise EccError(
                f'{cells.where(name, row)} {what}, in the column of numbers "{name}". Mend or blank it{remedy}.'
            )


def _check_range(cells: Cells, name: str, values: np.ndarray) -> None:
    if (huge := np.abs(values) > np.finfo(np.float32).max).any():
        what = "infinity" if np.isinf(values[huge][0]) else f"{values[huge][0]:g}, which is too large for float32"
        raise EccError(f'{cells.source}, line {cells.lines[huge.argmax()]}: "{name}" holds {what}. Mend or blank it.')
