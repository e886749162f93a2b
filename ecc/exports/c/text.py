"""C as text: blocks, loops, and literals that are safe for any text."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from string import Template

import numpy as np


def snippet(name: str, /, **holes: object) -> str:
    """A file of snippets/, with each $hole filled."""
    return Template((Path(__file__).with_name("snippets") / name).read_text()).substitute(holes).strip()


def indent(parts: Iterable[str]) -> str:
    text = "\n".join(part for part in parts if part)
    return textwrap.indent(text, "    ", lambda line: bool(line.strip()) and not line.startswith("#"))


def block(head: str, *body: str) -> str:
    return f"{head} {{\n{indent(body)}\n}}".lstrip()


def loop(index: str, count: int | str, *body: str, start: int | str = 0, step: int = 1) -> str:
    """Counts in `long` where an int of 16 bits would not do."""
    kind = "int" if isinstance(count, int) and count < 128 and not any("*" in part for part in body) else "long"
    head = f"for ({kind} {index} = {start}; {index} < {count}; {index}{'++' if step == 1 else f' += {step}'})"
    lines = [part for part in body if part]
    return f"{head}\n{indent(lines)}" if len(lines) == 1 and "\n" not in lines[0] else block(head, *lines)


def loops(counts: dict[str, int], *body: str) -> str:
    """Nested, with the first index outermost."""
    (index, count), *inner = counts.items()
    return loop(index, count, loops(dict(inner), *body)) if inner else loop(index, count, *body)


def times(index: str, stride: int) -> str:
    return index if stride == 1 else f"{index} * {stride}" if index.isalnum() else f"({index}) * {stride}"


def floats(values: np.ndarray) -> list[str]:
    """The shortest decimals that read back as the same float32."""
    largest = np.finfo(np.float32).max
    decimals = values.astype(np.float32).clip(-largest, largest).astype(str).tolist()
    return [f"{word}f" for word in decimals]


def literal(value: float) -> str:
    return floats(np.array([value]))[0]


def words(values: np.ndarray) -> list[str]:
    """A literal for each value, whole or float as the array is."""
    return floats(values) if values.dtype.kind == "f" else [*map(str, values.tolist())]


def string(text: str) -> str:
    """A string literal. Escaping ? rules out trigraphs, and escaping / and * lets it stand in a comment too."""
    safe = "".join(
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in text.encode()
    )
    return '"' + re.sub(r"(?<=/)\*|(?<=\*)/", lambda found: f"\\{ord(found.group()):03o}", safe) + '"'


def comment(text: str) -> str:
    """Text that can neither end its comment nor upset the compiler."""
    shown = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
    return re.sub(r"(?<=/)(?=\*)|(?<=\*)(?=/)|(?<=\?)(?=\?)", " ", shown)
