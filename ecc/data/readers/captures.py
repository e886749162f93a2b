"""Lines as they were captured from a device: with an end mark, behind a monitor's stamp, or cut."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ecc.data.readers.sheet import NUMBER

_TIME = r"((?:\d{4}-\d\d-\d\d[ T])?\d\d?:\d\d:\d\d(?:[.,:]\d+)?)"
_STAMP = re.compile(rf"\[{_TIME}\]:? ?|{_TIME} -?> ?|{_TIME}[ \t]")
# With only a space after it, a stamp is the monitor's if a number follows that is no time zone, and then more cells.
_READINGS = re.compile(r"(?!-\d{4},)-?[\d.]+([,;] ?[^\s,;]*){2,}\s*")
COMPARED_LINES = 20  # show how the last cell of a line is written

Splitter = Callable[[str], list[str]]


def _most(lines: Sequence[str], test: Callable[[str], object]) -> bool:
    filled = [line for line in lines if line.strip()]
    return 2 * sum(bool(test(line)) for line in filled) > len(filled)


def ends_in_semicolons(head: Sequence[str]) -> bool:
    """Tells whether a semicolon ends each line, while something else separates its cells."""

    def only_at_the_end(line: str) -> bool:
        cells = without_semicolon(line).strip()
        return line.rstrip().endswith(";") and ";" not in cells and bool(re.search(r"[,|\s]", cells))

    return _most(head, only_at_the_end)


def without_semicolon(line: str) -> str:
    return re.sub(r";+[ \t]*$", "", line)


def has_stamps(head: Sequence[str]) -> bool:
    """Tells whether a serial monitor has put the time before each line, as in "14:03:27.520 -> 1,2,3"."""

    def is_stamped(line: str) -> bool:
        stamp = _STAMP.match(line)
        return bool(stamp and (stamp[1] or stamp[2] or _READINGS.fullmatch(line, stamp.end())))

    return _most(head, is_stamped)


class MonitorStamps:
    """Takes the monitor's stamps off the lines, and keeps them until the rows have been made."""

    def __init__(self) -> None:
        self.waiting: list[str] = []
        self.first = 1  # the line of the first stamp that waits

    def strip(self, line: str) -> str:
        stamp = _STAMP.match(line)
        self.waiting.append(stamp[stamp.lastindex or 0] if stamp else "")
        return line[stamp.end() :] if stamp else line

    def take(self, lines: np.ndarray) -> pa.Array:
        """Returns the stamps of these lines, and forgets all up to the last of them."""
        stamps = pa.array([self.waiting[line - self.first] for line in lines.tolist()], pa.string())
        del self.waiting[: lines[-1] + 1 - self.first]
        self.first = int(lines[-1]) + 1
        return stamps


def usual_width(head: Sequence[str], split: Splitter) -> int:
    widths = Counter(len(split(line)) for line in head if line.strip())
    return max(widths, key=lambda width: (widths[width], width), default=0)


def starts_cut(head: Sequence[str], split: Splitter, unstamped: bool) -> bool:
    """Tells whether the first line is only the end of a reading. `unstamped` says that it alone has no stamp."""
    rows = [split(line) for line in head[:2]]
    readings = len(rows) == 2 and all(any(NUMBER.fullmatch(cell.strip()) for cell in row) for row in rows)
    return readings and (unstamped or len(rows[0]) < usual_width(head, split))


def without_cut_end(lines: Iterable[str], split: Splitter, width: int, cut: Callable[[int], None]) -> Iterator[str]:
    """Yields the lines, but for a last one that is only the start of a reading. `cut` gets its number."""
    recent: deque[str] = deque(maxlen=COMPARED_LINES)
    number = 0
    for number, line in enumerate(lines, start=1):
        if number > 1:
            yield recent[-1]
        recent.append(line)
    if number > 2 and _is_cut(list(recent), split, width):
        cut(number)
    elif recent:
        yield recent[-1]


def _is_cut(lines: list[str], split: Splitter, width: int) -> bool:
    """Tells whether the last line lacks cells or, having no line end, part of its last cell."""
    *earlier, last = map(split, lines)
    if not lines[-1].strip(" \t\n\x1a") or lines[-1].startswith("#"):
        return False
    if len(last) < width:
        return True
    ends = [cells[-1].strip() for cells in earlier if len(cells) == width]
    if lines[-1].endswith("\n") or not ends:
        return False
    end = last[-1].strip()
    if not NUMBER.fullmatch(ends[-1]):
        return end not in ends and ends[-1].startswith(end)
    decimals = {_decimals(cell) for cell in ends if NUMBER.fullmatch(cell)}
    return not NUMBER.fullmatch(end) or (len(decimals) == 1 and _decimals(end) < min(decimals))


def _decimals(number: str) -> int:
    return len(number.replace(",", ".").partition(".")[2])
