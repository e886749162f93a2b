"""`ecc.export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from ecc.errors import one_of, require
from ecc.exports import checking, compiler
from ecc.exports.c.source import sources
from ecc.io.files import as_path, write_bytes
from ecc.io.text import size
from ecc.runs.classifier import Model, load

Format = Literal["c", "onnx"]


@dataclass(frozen=True)
class Export:
    """The files that were written to `folder`. `notes` say how they were checked."""

    folder: Path
    files: tuple[Path, ...]
    notes: tuple[str, ...]

    def __fspath__(self) -> str:
        return str(self.folder)


def export(
    run: Any,
    format: Format = "c",
    out: str | Path = "outputs/export",
    *,
    prefix: str = "ecc",
    rule: Any = None,
    check: bool = True,
) -> Export:
    """Writes a run as C or ONNX. With `check`, it is first run on the held-out rows and compared with Python."""
    one_of("format", format, get_args(Format))
    model, folder = load(run, rule=rule), as_path(out)
    files, notes = _c(model, prefix, check) if format == "c" else _onnx(model, check)
    for name, content in files.items():
        write_bytes(folder / name, content)
    return Export(folder, tuple(folder / name for name in files), (f"Wrote {' and '.join(files)} to {folder}", *notes))


def _c(model: Model, prefix: str, check: bool) -> tuple[dict[str, bytes], list[str]]:
    texts, notes = sources(model, prefix), []
    if check and compiler.find_compiler():
        x, which = checking.rows_to_check(model)
        with compiler.compiled(texts, f"{prefix.removesuffix('_')}_predict") as program:
            if model.run.bytes < 2**20 and (flash := program.flash_bytes()):
                notes.append(
                    f"Compiled for size on this machine, code and weights take {size(flash)} ({flash:,} bytes)."
                )
            notes.append(_verdict("The compiled C", model, x, program.labels(x), which))
    elif check:
        notes.append("Not checked: no C compiler was found. Install one, or set CC.")
    return {name: text.encode() for name, text in texts.items()}, notes


def _onnx(model: Model, check: bool) -> tuple[dict[str, bytes], list[str]]:
    from ecc.exports.onnx_graph import to_onnx

    content, (x, which) = to_onnx(model), checking.rows_to_check(model)
    notes = [_verdict("onnxruntime", model, x, checking.onnx_labels(content, x), which)] if check else []
    return {"model.onnx": content}, notes


def _verdict(runner: str, model: Model, x: np.ndarray, labels: np.ndarray, which: str) -> str:
    found = checking.agreement(model, x, labels)
    same = found.rows - found.differing
    require(
        found.sound or same >= 0.999 * found.rows,
        "The export differs from Python by more than rounding explains, so it was not written.",
    )
    ties = f" Of the {found.differing} that differ, {found.near_ties} are near-ties." * bool(found.differing)
    return f"{runner} agrees with Python on {same:,} of {found.rows:,} {which} ({same / found.rows:.2%}).{ties}"
