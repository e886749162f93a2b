"""Finding the field of the files' names that seems to name the speaker."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from ecc.data.readers.folders import groups_by_name

MOST_FIELDS = 8
_NUMBERED = re.compile(r"([^\W\d_]*)[-_ ]?[\d\W_]+")  # as in 12, take3 or spk_07
_PERSON = re.compile(r"s|sp|spk|speaker|p|person|participant|user|subj|subject|actor|voice|talker", re.IGNORECASE)


def suggest_group(paths: Sequence[PurePosixPath], labels: Sequence[str]) -> str | None:
    """Returns a value for data.group, or None. It finds a field whose values each come in several classes."""
    names = []
    numbers = []
    for pattern, is_last in _patterns(paths):
        values = groups_by_name(paths, pattern).tolist()
        if not (spanning := _spanning(values, labels)):
            continue
        prefixes = {numbered[1] if (numbered := _NUMBERED.fullmatch(value)) else None for value in spanning}
        if None in prefixes or len(prefixes) > 1 or _PERSON.fullmatch(prefixes.pop() or ""):
            names.append((len(spanning), pattern))
        elif not is_last and all(map(str.isdecimal, spanning)) and _repeats(values, labels):
            numbers.append((len(spanning), pattern))  # the last number in a name counts the takes
    return max(names or numbers, key=lambda candidate: candidate[0], default=(0, None))[1]


def _patterns(paths: Sequence[PurePosixPath]) -> Iterator[tuple[str, bool]]:
    """Yields patterns that match every path, each with whether its field is the last of a name."""
    if all(len(path.parts) > 2 for path in paths):
        yield "/([^/]+)/", False  # a folder within the class's
    for mark, written in (("_", "_"), ("-", "-"), (" ", r"\s"), (".", r"\.")):
        counts = sorted(path.stem.count(mark) + 1 for path in paths)
        fields = counts[len(counts) // 2]
        for i in range(min(fields, MOST_FIELDS)) if fields > 1 else ():
            skipped = f"[^{written}]*{written}" if counts[0] > i else f"(?:[^{written}]*{written})?"
            ends = written if mark == "." or counts[0] > i + 1 else f"{written}."
            yield f"^{skipped * i}([^{ends}]*)", i == fields - 1
    if all(re.match(r"[A-Za-z]+\d", path.name) for path in paths):
        yield "^([A-Za-z]+)", False
    if all(path.stem.isalpha() for path in paths):
        yield r"^(\w+)", True


def _spanning(values: Sequence[str], labels: Sequence[str]) -> set[str]:
    """Returns the values that come in several classes, if there are two or more and they cover most files."""
    classes_of_value = Counter(value for value, _ in set(zip(values, labels)))
    spanning = {value for value, count in classes_of_value.items() if value and count > 1}
    covered = np.mean([value in spanning for value in values])
    return spanning if len(spanning) > 1 and covered >= 0.5 else set()


def _repeats(values: Sequence[str], labels: Sequence[str]) -> bool:
    """Tells whether a value usually has several files in a class, as a speaker has and a take's number has not."""
    return 2 * len(set(zip(values, labels))) <= len(values)
