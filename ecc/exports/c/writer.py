"""Building C source: tables, functions, and literals that are safe for any text."""

import re
import textwrap
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ecc.stages.base import SHAREABLE, narrowest

_TYPES = {
    torch.float32: "float", torch.int8: "int8_t", torch.uint8: "uint8_t", torch.int16: "int16_t",
    torch.uint16: "uint16_t", torch.int32: "int32_t", torch.int64: "int64_t",
}  # fmt: skip
STACK_FLOATS = 2**14  # a larger buffer is static


class Writer:
    """Collects a file's tables and functions. A function is usually `void f(const float *in, float *out)`."""

    def __init__(self) -> None:
        self.tables: list[str] = []
        self.functions: list[str] = []
        self.uses_static = False
        self._names: dict[str, int] = {}
        self._shared: dict[tuple[str, str], str] = {}  # names of tables, by their type and contents

    def name(self, stem: str) -> str:
        self._names[stem] = self._names.get(stem, 0) + 1
        return f"{stem}_{self._names[stem]}"

    def table(self, stem: str, values: Tensor) -> str:
        """A flat constant array of the narrowest type. Equal weights are written once."""
        flat, name = values.detach().cpu().flatten(), self.name(stem)
        kind = _TYPES[narrowest(flat)]
        words = floats(flat.numpy()) if kind == "float" else [*map(str, flat.tolist())]
        step = 8 if kind == "float" else 20
        lines = ",\n    ".join(", ".join(words[i : i + step]) for i in range(0, len(words), step)) or "0"
        if stem in SHAREABLE and (first := self._shared.setdefault((kind, lines), name)) != name:
            return first
        self.tables.append(f"static const {kind} {name}[{max(len(words), 1)}] = {{\n    {lines}\n}};")
        return name

    def buffer(self, name: str, size: int) -> str:
        self.uses_static |= size > STACK_FLOATS
        return f"{'static ' * (size > STACK_FLOATS)}float {name}[{max(size, 1)}];"

    def function(
        self,
        stem: str,
        about: str,
        *body: str,
        signature: str = "void {}(const float *restrict in, float *restrict out)",
    ) -> str:
        name = self.name(stem)
        self.functions.append(f"/* {about} */\nstatic {signature.format(name)}\n{{\n{indent(body)}\n}}")
        return name

    def helper(self, source: str) -> None:
        if source not in self.functions:
            self.functions.append(source)


def indent(parts: Iterable[str]) -> str:
    return textwrap.indent("\n".join(part for part in parts if part), "    ")


def block(head: str, *body: str) -> str:
    return f"{head} {{\n{indent(body)}\n}}".lstrip()


def loop(index: str, count: int | str, *body: str, start: int | str = 0, step: int = 1) -> str:
    """Counts in `long` where an int of 16 bits would not do."""
    kind = "int" if isinstance(count, int) and count < 128 and not any("*" in part for part in body) else "long"
    head = f"for ({kind} {index} = {start}; {index} < {count}; {index}{'++' if step == 1 else f' += {step}'})"
    lines = [part for part in body if part]
    return f"{head}\n{indent(lines)}" if len(lines) == 1 and "\n" not in lines[0] else block(head, *lines)


def floats(values: np.ndarray) -> list[str]:
    """The shortest decimals that read back as the same float32."""
    largest = np.finfo(np.float32).max
    words = values.astype(np.float32).clip(-largest, largest).astype(str).tolist()
    return ["NAN" if word == "nan" else f"{word}f" for word in words]


def literal(value: float) -> str:
    return floats(np.array([value]))[0]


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
