"""Labelling a file with a stored model."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ecc.data.columns import find_column
from ecc.data.named import pixel_range
from ecc.data.readers.cells import Cells, Reading
from ecc.data.values import distinct
from ecc.errors import require, warn
from ecc.io.files import as_path, atomic_write
from ecc.io.text import plural, spreadsheet_safe
from ecc.runs.classifier import Model, load


@dataclass(frozen=True)
class Predictions:
    """The file that was written. `notes` say how the input was read."""

    path: Path
    rows: int
    notes: tuple[str, ...]

    def __fspath__(self) -> str:
        return str(self.path)


def predict(
    run: Any,
    input: str | Path,
    output: str | Path,
    *,
    probabilities: bool = False,
    rule: Any = None,
    keep: Sequence[str | int] = (),
    escape: bool = True,
    device: str | torch.device = "cpu",
    range: Sequence[float] | None = None,
    **file_format: Any,
) -> Predictions:
    """Writes a label for each row of `input` or, for a signal, each window.

    Also takes `sep`, `decimal`, `dayfirst`, `encoding`, `header` and `sheet`.
    """
    source, target = as_path(input), as_path(output)
    _check_target(target, source)
    model, reading = load(run, rule=rule, device=device), Reading(**file_format, prefix="")
    reader, rows = model.reader(reading, pixel_range(range) if range else None), 0
    with atomic_write(target) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if target.suffix.lower() == ".tsv" else ",", lineterminator="\n")
        for x, cells in reader.from_file(source):
            columns = _kept(cells, keep, escape) | _answers(model, x, probabilities, escape)
            if not rows:
                writer.writerow(map(spreadsheet_safe, columns) if escape else columns)
            writer.writerows(zip(*columns.values()))
            rows += len(x)
        require(rows, f"{source} has no rows.")
    for message in reading.warnings.values():
        warn(message)
    done = f"Labelled {plural(rows, 'window' if model.schema.signal else 'row')} with {model.run.label}, into {target}"
    return Predictions(target, rows, (*dict.fromkeys(reading.notes), done))


def _check_target(target: Path, source: Path) -> None:
    same = target.exists() and source.exists() and target.samefile(source)
    require(not same, f"output would overwrite the input, {source}. Name another file.")
    require(not target.is_dir(), f"output={target} is a folder. Name a file.")
    binary = target.suffix.lower() in (".xlsx", ".parquet", ".npz", ".gz")
    require(not binary, f"Labels are written as text. End {target.name} in .csv or .tsv.")


def _kept(cells: Cells, keep: Sequence[str | int], escape: bool) -> dict[str, np.ndarray]:
    only_shown = cells.shown == tuple(cells.names)
    names = [*cells.shown, *(find_column(cells, name, "keep") for name in keep if not only_shown)]
    require("prediction" not in names, "keep names a column called prediction, which the output has already.")
    return {name: _texts(*distinct(cells[name]), escape) for name in names}


def _answers(model: Model, x: np.ndarray, probabilities: bool, escape: bool) -> dict[str, np.ndarray]:
    scores = model.scores(x)
    answers = model.answers(scores)
    columns = {"prediction": _texts([*model.classes, ""], answers, escape)}
    if model.rule and model.rule.reject_cost is not None:
        columns["rejected"] = (answers < 0).astype(int)
    if probabilities:
        for name, values in zip(model.classes, model.calibration(scores).T):
            columns[f"p_{name}"] = np.char.mod("%.7g", values)
    return columns


def _texts(values: list[str], places: np.ndarray, escape: bool) -> np.ndarray:
    return np.array([*map(spreadsheet_safe, values)] if escape else values, dtype=object)[places]
