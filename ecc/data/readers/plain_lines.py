"""Splitting many lines at once, where none needs more than a cut at each separator. That is several times as quick."""

import itertools
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Line = tuple[int, list[str]]  # its number in the file, and its cells
Chunk = tuple[np.ndarray, pa.Array]  # the lines' numbers, and the cells of one row after another


class TextRows:
    """A text table's rows. They come one by one from `split`, or a chunk at a time from `plain_chunk`."""

    def __init__(self, lines: Iterable[str], sep: str, split: Callable[[Iterable[str], str], Iterator[Line]]) -> None:
        self._lines = iter(lines)
        self._sep = sep
        self._split = split
        self._put_back: deque[str] = deque()
        self._number = 0  # of the last line that was given out

    def __iter__(self) -> Iterator[Line]:
        return ((self._number, cells) for _, cells in self._split(self._counted_lines(), self._sep))

    def _counted_lines(self) -> Iterator[str]:
        while (line := self._put_back.popleft() if self._put_back else next(self._lines, None)) is not None:
            self._number += 1
            yield line

    def plain_chunk(self, count: int, width: int, odd_starts: Collection[str]) -> Chunk | None:
        """Takes the next `count` lines if each is plain, and otherwise leaves them to come one by one.

        A plain line has `width` cells and no quote. Its first cell holds a letter or a digit, and is not odd.
        """
        if self._put_back or self._sep == " ":
            return None
        lines = list(itertools.islice(self._lines, count))
        text = pa.array(lines, pa.large_string())
        rows = pc.split_pattern(text, self._sep)
        if lines and not pc.any(pc.match_substring(text, '"')).as_py() and _are_ordinary(rows, width, odd_starts):
            self._number += len(lines)
            return np.arange(self._number - len(lines), self._number) + 1, rows.flatten().cast(pa.string())
        self._put_back.extend(lines)
        return None


def _are_ordinary(rows: pa.Array, width: int, odd_starts: Collection[str]) -> bool:
    starts = pc.utf8_trim_whitespace(pc.list_element(rows, 0))
    filled = pc.match_substring_regex(starts, r"[\pL\pN]")
    odd = pc.is_in(starts, pa.array(list(odd_starts), pa.large_string()))
    return pc.all(pc.and_(pc.equal(pc.list_value_length(rows), width), pc.and_not(filled, odd))).as_py()
