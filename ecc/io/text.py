"""Numbers for people, and users' text made safe for terminals and spreadsheets."""

import math
import re
from decimal import ROUND_CEILING, Context, Decimal

LONGEST_NAME = 80  # characters, which leaves room in a file's name for a seed and a digest
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def printable(text: str) -> str:
    """Escapes the characters that a terminal would act on."""
    return _CONTROL.sub(lambda control: control.group().encode("unicode_escape").decode(), text)


def spreadsheet_safe(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula. Plain numbers are left alone."""
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text


def rounded_up(value: float | Decimal, *, places: int = 0, digits: int | None = None) -> Decimal:
    """Rounds up to so many decimal `places` or, if given, significant `digits`."""
    exact = Decimal(str(value))
    if digits:
        return exact.normalize(Context(prec=digits, rounding=ROUND_CEILING))
    return exact.scaleb(places).to_integral_value(ROUND_CEILING).scaleb(-places)


def count(value: float | None) -> str:
    """Writes a count or a cost. It is rounded up, so that as a limit it admits the model that it describes."""
    if value is None:
        return "–"
    if not math.isfinite(value) or value % 1 == 0:
        return f"{value:,.0f}"
    if value >= 1000:
        return f"{rounded_up(value):,.0f}"
    return f"{rounded_up(value, places=1):,.1f}" if value >= 10 else f"{rounded_up(value, digits=3):f}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.2f}%"


def size(n_bytes: float | None) -> str:
    """Writes a size, rounded up as a count is. A kB is 1,024 bytes."""
    if n_bytes is None:
        return "–"
    if n_bytes < 1024:
        return f"{math.ceil(n_bytes)} B"
    unit, name = (1024, "kB") if n_bytes < 2**20 else (2**20, "MB")
    return f"{rounded_up(n_bytes / unit, places=1):,.1f} {name}"


def plural(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("s", "ch")) else "s"
    return f"{number:,} {noun}{ending}"


def safe_name(text: str) -> str:
    """Keeps only letters, digits and a little punctuation, which are safe in any file system, shell or override."""
    compact = text.replace(" + ", "+").replace("=", "")
    safe = re.sub(r"[^A-Za-z0-9_.+-]+", "_", compact)
    return safe[:LONGEST_NAME].strip("._-") or "data"
