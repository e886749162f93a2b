"""`ecc.export`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from ecc.errors import EccError, one_of, require
from ecc.exports import checking, compiler
from ecc.exports.c.source import sources
from ecc.io.files import as_path, write_bytes
from ecc.io.text import plural, size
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
    files, notes = _c(model, prefix.removesuffix("_"), folder, check) if format == "c" else _onnx(model, check)
    for name, content in files.items():
        write_bytes(folder / name, content)
    return Export(folder, tuple(folder / name for name in files), (f"Wrote {' and '.join(files)} to {folder}", *notes))


def _c(model: Model, prefix: str, folder: Path, check: bool) -> tuple[dict[str, bytes], list[str]]:
    texts, notes = sources(model, prefix), []
    _refuse_another_prefix(folder / "model.h", prefix)
    if check and (obstacle := compiler.obstacle()):
        notes.append(f"Not checked: {obstacle}, so the files were not run.")
    elif check:
        with compiler.compiled(texts, prefix) as program:
            if model.run.bytes < 2**20 and (flash := program.flash_bytes()):
                notes.append(f"Compiled for size here, code and weights take {size(flash)} ({flash:,} bytes).")
            notes.append(_check("The compiled C", model, program.answers))
    return {name: text.encode() for name, text in texts.items()}, notes


def _refuse_another_prefix(header: Path, prefix: str) -> None:
    found = re.search(r"(?m)^int (\w+)_predict\(", header.read_text(errors="replace")) if header.exists() else None
    if found and found[1] != prefix:
        raise EccError(
            f"{header.parent} holds a model with prefix={found[1]}. Name another folder with out=, or delete it."
        )


def _onnx(model: Model, check: bool) -> tuple[dict[str, bytes], list[str]]:
    from ecc.exports.onnx_graph import to_onnx

    content = to_onnx(model)
    notes = [_check("onnxruntime", model, partial(checking.onnx_answers, content))] if check else []
    return {"model.onnx": content}, notes


def _check(runner: str, model: Model, answer: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]) -> str:
    real, which = checking.rows_to_check(model)
    x = np.concatenate([real, checking.made_up_rows(model, real)])
    found = checking.agreement(model, x, *answer(x))
    require(not found.wrong.any(), f"{runner} differs from Python by more than rounding explains. Nothing was written.")
    same, ties = int(found.same_label[: len(real)].sum()), int(found.near_tie.sum())
    return (
        f"{runner} agrees with Python on {same:,} of {len(real):,} {which} ({same / len(real):.2%}). "
        f"On those and {len(x) - len(real)} made-up rows, scores match to {checking.TOLERANCE:.1%} of their range"
        + (f", but for {plural(ties, 'near-tie')}." if ties else ".")
    )
