"""Mistakes that a user can mend. The command line prints these without a traceback."""

import difflib
import errno
import math
import os
import tempfile
import warnings
from collections.abc import Iterable
from typing import Any

from ecc.io.text import printable

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_NO_MEMORY = "out of memory", "allocate memory", "bad_alloc"  # as compiled libraries word it


class EccError(ValueError):
    """Bad input, with a message that names the cause and the remedy."""


class NotApplicable(EccError):
    """A sound setting that cannot apply to this data. An experiment skips it."""


class UnknownClass(EccError):
    """A question names a class that the data does not have, or names none where it must."""


class NoPrices(EccError):
    """A question is about the prices of columns, and the data has none."""


class DiskFull(OSError):
    """A file could not be written for lack of room: on the disk, in a quota, or under a limit on a file's size."""

    def __str__(self) -> str:
        return (
            f"Cannot write {self.filename}: {self.strerror}. The finished runs are safe. "
            "Make room there, and run the same command again."
        )

    @classmethod
    def behind(cls, error: BaseException, place: object = None) -> "DiskFull | None":
        """Returns the full disk that caused `error`, if one did. A compiler or a launcher tells of it only in words.

        `place` is named if the error names no file. By default it is the temporary folder, where C is compiled.
        """
        if isinstance(error, cls):
            return error
        codes = {os.strerror(code): code for code in NO_ROOM} | {"File size limit exceeded": errno.EFBIG}
        mentioned = next((code for phrase, code in codes.items() if phrase in str(error)), None)
        code = error.errno if isinstance(error, OSError) else mentioned
        if code not in NO_ROOM:
            return None
        place = getattr(error, "filename", None) or place or f"to {tempfile.tempdir or 'the temporary folder'}"
        return cls(code, os.strerror(code), str(place))


class EccWarning(UserWarning):
    """Something that may make a result misleading."""


def warn(message: str) -> None:
    warnings.warn(message, EccWarning, stacklevel=3)


def require(condition: object, message: str) -> None:
    if not condition:
        raise EccError(message)


def one_of(key: str, value: object, choices: Iterable[object]) -> None:
    options = list(choices)
    require(value in options, f"{key}={value} is not known. Choose {listing(options, 'or')}.")


def at_least(lowest: float, group: str = "model", /, **settings: float | None) -> None:
    """Checks settings that are either unset or at least `lowest`."""
    for name, value in settings.items():
        require(value is None or value >= lowest, f"{group}.{name} must be at least {lowest}, not {value}.")


def check_amount(key: str, value: Any, zero: bool = True) -> None:
    number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    wanted = "a number, 0 or more" if zero else "a number above 0"
    require(number and (value >= 0 if zero else value > 0), f"{key}={value} must be {wanted}.")


def listing(items: Iterable[object], last: str = "and", most: int = 12) -> str:
    """Joins words as in "a, b and c". Beyond `most` of them, it says how many more there are."""
    words = [str(entry) for entry in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def suggestion(typed: str, known: Iterable[str], prefix: str = "") -> str:
    """Returns a sentence that proposes the closest known name, or "" if none is close."""
    folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(typed.casefold(), folded, n=1)
    return f" Did you mean {prefix}{folded[close[0]]}?" if close else ""


def explain(error: BaseException) -> str:
    """Returns any failure as one message that is safe to print."""
    if isinstance(error, OSError) and (full := DiskFull.behind(error)):
        text = str(full)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    elif isinstance(error, MemoryError) or any(phrase in str(error) for phrase in _NO_MEMORY):
        text = "It ran out of memory. Lower data.per_class, or choose a smaller model."
    else:
        text = str(error) if isinstance(error, EccError) else f"{type(error).__name__}: {error}"
    return "\n".join(map(printable, text.splitlines()))
