"""Numbers for people, and users' text made safe for terminals and spreadsheets."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


def spreadsheet_safe(text: str) -> str:
    """With a leading apostrophe if a spreadsheet would run it as a formula. Plain numbers are left alone."""
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text


def count(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if value % 1 == 0 or value >= 1000 else f"{value:,.1f}" if value >= 10 else f"{value:.3g}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.2f}%"


def size(n_bytes: float | None) -> str:
    if n_bytes is None or n_bytes < 1024:
        return "–" if n_bytes is None else f"{n_bytes:.0f} B"
    return f"{n_bytes / 1024:,.1f} kB" if n_bytes < 2**20 else f"{n_bytes / 2**20:,.1f} MB"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('s', 'ch')) else 's'}"


def safe_name(text: str) -> str:
    """Letters, digits and a little punctuation: safe in any file system, shell or override."""
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", text.replace(" + ", "+").replace("=", ""))[:80].strip("._-") or "data"
