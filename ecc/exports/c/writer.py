"""Collecting a C file's tables and functions."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import torch
from torch import Tensor

from ecc.exports.c import avr
from ecc.exports.c.text import in_lines, indent, literals
from ecc.stages.base import SHAREABLE, Stage, narrowest
from ecc.targets.parts import Extra

# Trees are "branches" or "tables". Integer weights are multiplied in blocks if "fast", and else one output at a time.
Layout = Literal["auto", "branches", "tables", "fast", "small"]
WORD_BYTES = 4
FRAME_BYTES = 96  # allowed for a function's saved registers and scalars
FLOATS_PER_LINE = 8
INTEGERS_PER_LINE = 20
_TABLE_TYPES = {
    torch.float32: "float",
    torch.int8: "int8_t",
    torch.uint8: "uint8_t",
    torch.int16: "int16_t",
    torch.uint16: "uint16_t",
    torch.int32: "int32_t",
    torch.int64: "int64_t",
}
_LOCAL_ARRAY = re.compile(r"(?m)^\s*(?:float|int|long|u?int(\d+)_t) \w+\[(\d+)\]")
_STATIC_NAME = re.compile(r"(?m)^\s*static [\w *]*?(\w+)[(\[]")
_CALLED_NAME = re.compile(r"(\w+_\d+)\(")


class CType(StrEnum):
    """The C type of the values that pass between stages."""

    FLOAT = "float"
    BYTE = "uint8_t"
    SHORT = "int16_t"
    LONG = "int32_t"

    @classmethod
    def holding(cls, low: int, high: int) -> "CType":
        """Returns the narrowest integer type that holds both values."""
        return next(kind for kind in (cls.BYTE, cls.SHORT, cls.LONG) if kind.range[0] <= low and high <= kind.range[1])

    @property
    def range(self) -> tuple[float, float]:
        if self == CType.FLOAT:
            return -math.inf, math.inf
        if self == CType.BYTE:
            return 0, 255
        half = 2 ** (8 * self.bytes - 1)
        return -half, half - 1

    @property
    def bytes(self) -> int:
        return {CType.BYTE: 1, CType.SHORT: 2}.get(self, 4)

    @property
    def wide(self) -> "CType":
        """Returns the type of the sums and the scores of such values."""
        return self if self == CType.FLOAT else CType.LONG


@dataclass(frozen=True)
class Row:
    """The number and the type of the values that a stage takes or gives."""

    size: int
    kind: CType

    @property
    def bytes(self) -> int:
        """Returns its size rounded up to whole words, so that whatever follows it in the arena is aligned."""
        return math.ceil(self.size * self.kind.bytes / WORD_BYTES) * WORD_BYTES

    def at(self, offset: int) -> str:
        """Returns a pointer to such a row in the arena."""
        place = f"(scratch + {offset})" if offset else "scratch"
        return place if self.kind == CType.BYTE else f"({self.kind} *){place}"


@dataclass(frozen=True)
class Routine:
    """A C function that gives the row `out`, and needs `scratch` bytes of the arena while it runs.

    It is `name(in, out)`, or `name(in, out, scratch)`. One that works `in_place` is `name(values, count)`.
    """

    name: str
    out: Row
    scratch: int = 0
    in_place: bool = False
    skipped: int = 0  # values at the start of its input, after which the function's `in` begins

    def call(self, source: str, target: str, offset: int = 0) -> str:
        """Returns a statement that calls it, with its scratch at this `offset` in the arena."""
        if self.in_place:
            return f"{self.name}({target}, {self.out.size});"
        scratch = f", {Row(self.scratch, CType.BYTE).at(offset)}" if self.scratch else ""
        start = f" + {self.skipped}" if self.skipped else ""
        return f"{self.name}({source}{start}, {target}{scratch});"


class Writer:
    """The tables and functions of one C file so far. Code that writes C calls it `c`."""

    def __init__(self, macro: str = "ECC", layout: Layout = "auto") -> None:
        self.macro = macro  # the start of the names of the user's macros
        self.layout = layout
        self.fetching = False  # whether the routine being written gets a row whose columns are fetched on demand
        self.tables: list[str] = []
        self.table_bytes = 0
        self.pieced: list[str] = []  # the names of the tables that an AVR holds in pieces
        self.functions: list[str] = []
        self.static_bytes = 0
        self.users: defaultdict[str, set[Stage | Extra]] = defaultdict(set)  # of each function and table
        self._user: Stage | Extra = Extra.GLUE
        self._stacks: dict[str, int] = {}  # bytes, by function
        self._stem_counts = Counter[str]()
        self._shared: dict[tuple[str, tuple[str, ...]], str] = {}  # names of tables, by their type and contents

    @property
    def fast(self) -> bool:
        """Tells whether integer layers are to spend flash and RAM on speed."""
        return self.layout == "fast"

    @contextmanager
    def writing(self, user: Stage | Extra) -> Iterator[None]:
        """Notes whom the functions and tables that are now written serve. A stage inside another counts as that one."""
        outer = self._user
        if outer is Extra.GLUE:
            self._user = user
        yield
        self._user = outer

    def name(self, stem: str) -> str:
        """Returns a new name, which is the stem and a number."""
        self._stem_counts[stem] += 1
        name = f"{stem}_{self._stem_counts[stem]}"
        self.note(name)
        return name

    def note(self, name: str) -> None:
        """Notes that the stage being written uses this function or table."""
        self.users[name].add(self._user)

    def table(self, stem: str, values: Tensor, run: int = 1, by_words: bool = False) -> str:
        """Adds a flat constant array of the narrowest type, to be read through ROM(), and returns its name.

        Equal weights are written once. A pointer into a table is good for a `run` of values only, since an AVR may
        hold it in pieces. One that is read `by_words` starts on a word's boundary.
        """
        flat = values.detach().cpu().flatten()
        name = self.name(stem)
        dtype = narrowest(flat)
        kind = _TABLE_TYPES[dtype]
        entries = literals(flat.numpy()) or ["0"]  # C has no empty arrays
        length = avr.piece_length(len(entries), dtype.itemsize, run)
        pieces = tuple(_initialiser(entries[start : start + length], kind) for start in range(0, len(entries), length))
        if stem in SHAREABLE and (earlier := self._shared.setdefault((kind, pieces), name)) != name:
            self.note(earlier)
            return earlier
        self.table_bytes += len(entries) * dtype.itemsize
        place = "IN_ROM ALIGNED" if by_words else "IN_ROM"
        if len(pieces) == 1:
            self.tables.append(f"static const {kind} {name}[{len(entries)}] {place} = {{\n    {pieces[0]}\n}};")
        else:
            self.tables.append(avr.in_pieces(kind, name, pieces, length, place))
            self.pieced.append(name)
        return name

    def take_tables(self, first: int) -> list[str]:
        """Removes and returns the tables from this one on, to be written inside code that a macro may leave out."""
        taken = self.tables[first:]
        del self.tables[first:]
        return taken

    def each(self, stem: str, values: Tensor, index: str = "{}") -> str:
        """Returns an expression for `values[index]`. It adds a table, unless all the values are the same."""
        flat = values.detach().cpu().flatten()
        if (flat == flat[0]).all():
            return literals(flat[:1].numpy())[0]
        return f"ROM({self.table(stem, flat)}[{index}])"

    def cell(self, row: str, column: int | str) -> str:
        """Returns an expression for one column of the input, which fetches it if columns come on demand."""
        return f"fetched({row}, {column})" if self.fetching else f"{row}[{column}]"

    def function(self, stem: str, about: str, signature: str, *body: str) -> str:
        """Adds a function and returns its name, for which `signature` has {}."""
        name = self.name(stem)
        text = indent(body)
        self._stacks[name] = self.stack_bytes(text)
        self.functions.append(f"/* {about} */\nstatic {signature.format(name)}\n{{\n{text}\n}}")
        return name

    def routine(self, stem: str, about: str, row: Row, out: Row, *body: str, scratch: int = 0) -> Routine:
        """Adds a function from `in`, which is a `row`, to `out`."""
        parameters = f"const {row.kind} *RESTRICT in, {out.kind} *RESTRICT out"
        if scratch:
            parameters += ", uint8_t *scratch"
        name = self.function(stem, about, f"{apart(out.kind)}void {{}}({parameters})", *body)
        return Routine(name, out, scratch)

    def in_place(self, stem: str, about: str, row: Row, *body: str) -> Routine:
        """Adds a function that changes each of `count` `values` by itself."""
        name = self.function(stem, about, f"{apart(row.kind)}void {{}}({row.kind} *values, long count)", *body)
        return Routine(name, row, in_place=True)

    def helper(self, source: str) -> None:
        """Adds code that several stages may use, once."""
        for name in _STATIC_NAME.findall(source):
            self.note(name)
        if source not in self.functions:
            self.functions.append(source)

    def stack_bytes(self, body: str) -> int:
        """Estimates generously the stack of a function with this body: its arrays, a frame, and its deepest call."""
        arrays = sum(int(bits or 32) // 8 * int(size) for bits, size in _LOCAL_ARRAY.findall(body))
        calls = (self._stacks.get(name, 0) for name in _CALLED_NAME.findall(body))
        return arrays + FRAME_BYTES + max(calls, default=0)


def _initialiser(entries: list[str], kind: str) -> str:
    return ",\n    ".join(in_lines(entries, FLOATS_PER_LINE if kind == "float" else INTEGERS_PER_LINE))


def apart(kind: CType) -> str:
    """Returns the macro that keeps an integer function from being inlined.

    Integer stages reuse the arena's bytes for other types, so a compiler must not interleave them.
    """
    return "" if kind == CType.FLOAT else "APART "
