"""LIBSVM files: a label, then index:value pairs. Comments and `qid` are not features."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ecc.data.readers.cells import Cells, check_size
from ecc.errors import EccError

# Possessive, since backtracking over a long row that nearly matches would take years.
_ROW = re.compile(r"([^\s:]++\s++)?(qid:\d++\s++)?(\d++:[-+.\w]++\s*+)++")


def is_libsvm(head: list[str]) -> bool:
    rows = [row for line in head if (row := line.partition("#")[0].strip())]
    pairs = [bool(_ROW.fullmatch(row)) for row in rows]
    return any(pairs) and 2 * sum(pair or not re.search("[ ,]", row) for pair, row in zip(pairs, rows)) > len(rows)


@dataclass
class Sparse:
    source: str
    lines: np.ndarray
    labels: list[str]
    x: Any  # a SciPy CSR matrix, whose column numbers are the file's indices

    def dense(self, base: int, width: int) -> Cells:
        """Returns the rows as a table. Features outside the `width` that starts at index `base` are left out."""
        check_size(self.source, len(self.lines), width)
        self.x.resize(len(self.lines), base + width)
        names = [str(base + i) for i in range(width)]
        columns = [pa.array(values) for values in self.x.T[base:].toarray("C")]
        labels = pa.array(self.labels, pa.string())
        return Cells(self.source, names, columns, self.lines, named=False, label=labels, base=base)


def read_sparse(source: str, lines: Iterable[str]) -> Iterator[Sparse]:
    rows = ((number, words) for number, line in enumerate(lines, 1) if (words := line.partition("#")[0].split()))
    while chunk := dict(itertools.islice(rows, 2048)):
        labels = ["" if ":" in words[0] else words.pop(0) for words in chunk.values()]
        if (x := _features(chunk.values())) is None:
            line = next(number for number, words in chunk.items() if _features([words]) is None)
            raise EccError(f"{source}, line {line}, is not a label and then index:value pairs of finite numbers.")
        yield Sparse(source, np.array(list(chunk)), labels, x)


def _features(rows: Iterable[list[str]]) -> Any:
    """Parses rows of index:value pairs into a sparse matrix. Returns None if a row is malformed."""
    from sklearn.datasets import load_svmlight_file

    # scikit-learn needs a numeric label and ascending indices, which files may lack.
    ordered = (sorted(words, key=lambda word: (word[0] != "q", word.find(":"), word)) for words in rows)
    text = "".join(f"0 {' '.join(row)}\n" for row in ordered)
    with suppress(ValueError, OverflowError):
        x, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
        return x if np.isfinite(x.data).all() else None
    return None


def index_range(parts: list[Sparse]) -> tuple[int, int]:
    """Returns the first index, 0 or 1, and the number of features, over all of a data set's files."""
    base = min(int(part.x.indices.min(initial=1)) for part in parts)
    return base, max(int(part.x.indices.max(initial=base)) for part in parts) + 1 - base
