"""LIBSVM files: a label, then index:value pairs. Comments and `qid` are not features."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ecc.data.sheet import Cells, check_size
from ecc.errors import EccError

_ROW = re.compile(r"\s*([^\s:]+\s+)?(qid:\d+\s+)?(\d+:[-+.\w]+\s*)+")
_QID = re.compile(r"qid:\S+")


def looks_like(head: list[str]) -> bool:
    rows = [row for line in head if (row := line.partition("#")[0].strip())]
    return sum(bool(_ROW.fullmatch(row)) or " " not in row and "," not in row for row in rows) * 2 > len(rows) and any(
        map(_ROW.fullmatch, rows)
    )


@dataclass
class Sparse:
    source: str
    lines: np.ndarray
    labels: list[str]
    rows: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    def dense(self, base: int, width: int) -> Cells:
        """Features outside the `width` that starts at index `base` are left out."""
        check_size(self.source, len(self.lines), width)
        x, inside = np.zeros((width, len(self.lines))), (self.indices >= base) & (self.indices < base + width)
        x[self.indices[inside] - base, self.rows[inside]] = self.values[inside]
        names = [str(i) for i in range(base, base + width)]
        return Cells(
            self.source, names, [*map(pa.array, x)], self.lines, False, pa.array(self.labels, pa.string()), base=base
        )


def read_sparse(source: str, lines: Iterable[str]) -> Iterator[Sparse]:
    rows = ((number, row) for number, line in enumerate(lines, 1) if (row := line.partition("#")[0].strip()))
    while chunk := list(itertools.islice(rows, 2048)):
        labels, pairs = [], []
        for number, row in chunk:
            words = _QID.sub("", row).split()
            labels.append("" if not words or ":" in words[0] else words.pop(0))
            try:
                pairs.append(np.array(" ".join(words).replace(":", " ").split(), dtype=float).reshape(len(words), 2))
                if not np.isfinite(pairs[-1]).all() or (pairs[-1][:, 0] % 1).any() or (pairs[-1][:, 0] < 0).any():
                    raise ValueError
            except ValueError:
                raise EccError(
                    f"{source}, line {number}, is not a label and then index:value pairs of finite numbers."
                ) from None
        indices, values = np.concatenate(pairs).T
        owners = np.repeat(np.arange(len(chunk)), [len(own) for own in pairs])
        yield Sparse(
            source, np.array([number for number, _ in chunk]), labels, owners, indices.astype(np.int64), values
        )


def layout(parts: list[Sparse]) -> tuple[int, int]:
    """The first index, 0 or 1, and the number of features, over all of a data set's files."""
    base = min(1, *(int(part.indices.min(initial=1)) for part in parts))
    return base, max(int(part.indices.max(initial=base)) for part in parts) + 1 - base
