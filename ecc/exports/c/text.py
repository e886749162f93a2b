"""C as text: blocks, loops, and literals that are safe for any text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

import numpy as np

SHORT_LOOP = 128  # an index below this, if nothing multiplies it, is safe in an AVR's 16-bit int


def snippet(name: str, /, **holes: object) -> str:
    """Returns a file of snippets/, with each $hole filled."""
    path = Path(__file__).with_name("snippets") / name
    return Template(path.read_text()).substitute(holes).strip()


def indent(parts: Iterable[str]) -> str:
    """Joins the parts that are not empty, and indents all lines but the preprocessor's."""
    text = "\n".join(part for part in parts if part)
    return textwrap.indent(text, "    ", lambda line: bool(line.strip()) and not line.startswith("#"))


def block(head: str, *body: str) -> str:
    return f"{head} {{\n{indent(body)}\n}}".lstrip()


def loop(index: str, count: int | str, *body: str, start: int | str = 0, step: int = 1) -> str:
    """Returns a `for` loop, which counts in `long` where an int of 16 bits would not do."""
    short = isinstance(count, int) and count < SHORT_LOOP
    multiplies = any("*" in part for part in body)
    index_type = "int" if short and not multiplies else "long"
    advance = f"{index}++" if step == 1 else f"{index} += {step}"
    head = f"for ({index_type} {index} = {start}; {index} < {count}; {advance})"
    statements = [part for part in body if part]
    if len(statements) == 1 and "\n" not in statements[0]:
        return f"{head}\n{indent(statements)}"
    return block(head, *statements)


def loops(counts: dict[str, int], *body: str) -> str:
    """Returns nested loops, with the first index outermost."""
    (index, count), *inner = counts.items()
    return loop(index, count, loops(dict(inner), *body)) if inner else loop(index, count, *body)


def times(index: str, stride: int) -> str:
    """Returns the product as an expression, with no needless factor or brackets."""
    if stride == 1:
        return index
    return f"{index} * {stride}" if index.isalnum() else f"({index}) * {stride}"


def in_lines(values: Sequence[str], per_line: int) -> list[str]:
    """Deals the values into lines, with commas between those of a line."""
    return [", ".join(values[start : start + per_line]) for start in range(0, len(values), per_line)]


def literal(value: float) -> str:
    return _float_literals(np.array([value]))[0]


def literals(values: np.ndarray) -> list[str]:
    """Returns a literal for each value, whole or float as the array is."""
    return _float_literals(values) if values.dtype.kind == "f" else [*map(str, values.tolist())]


def _float_literals(values: np.ndarray) -> list[str]:
    """Returns the shortest decimals that read back as the same float32."""
    largest = np.finfo(np.float32).max
    decimals = values.astype(np.float32).clip(-largest, largest).astype(str).tolist()
    return [f"{decimal}f" for decimal in decimals]


def string(text: str) -> str:
    """Returns a string literal. Escaping ? rules out trigraphs, and escaping / and * lets it stand in a comment too."""
    escaped = "".join(chr(byte) if _is_plain(byte) else _in_octal(byte) for byte in text.encode())
    escaped = re.sub(r"(?<=/)\*|(?<=\*)/", lambda match: _in_octal(ord(match.group())), escaped)
    return f'"{escaped}"'


def _is_plain(byte: int) -> bool:
    return ord(" ") <= byte <= ord("~") and chr(byte) not in '"\\?'


def _in_octal(byte: int) -> str:
    return f"\\{byte:03o}"


def comment(text: str) -> str:
    """Returns the text in a form that can neither end its comment nor upset the compiler."""
    shown = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
    return re.sub(r"(?<=/)(?=\*)|(?<=\*)(?=/)|(?<=\?)(?=\?)", " ", shown)
