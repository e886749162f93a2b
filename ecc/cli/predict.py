"""`ecc predict`."""

import csv
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ecc.cli.config import Composer, Config
from ecc.cli.overrides import Request
from ecc.cli.startup import load_torch
from ecc.errors import require
from ecc.io.files import as_path, atomic_write
from ecc.io.text import plural, spreadsheet_safe

if TYPE_CHECKING:
    from ecc.data.inputs import InputReader
    from ecc.runs.classifier import Model


def main(request: Request, composer: Composer) -> int:
    config = composer.single(request.single())
    for key in ("run", "input", "output"):
        require(config[key], f"{key} is missing. Write: ecc predict run=FOLDER input=new.csv output=labels.csv")
    source, target = as_path(config["input"]), as_path(config["output"])
    require(
        not (target.exists() and source.exists() and target.samefile(source)),
        f"output would overwrite the input, {source}. Name another file.",
    )
    require(not target.is_dir(), f"output={target} is a folder. Name a file.")
    require(
        target.suffix.lower() not in (".xlsx", ".parquet", ".npz", ".gz"),
        f"Labels are written as text. End {target.name} in .csv or .tsv.",
    )

    load_torch()
    from ecc.cli.terminal import say, warn
    from ecc.data.inputs import InputReader
    from ecc.data.named import pixel_range
    from ecc.data.sheet import Reading
    from ecc.runs.classifier import load

    model = load(config["run"], rule=config["rule"], device=config["device"])
    reading = Reading(**{key: config[key] for key in ("sep", "decimal", "encoding", "header", "sheet")}, prefix="")
    reader, rows = InputReader(model.schema, reading, config["range"] and pixel_range(config["range"])), 0
    with atomic_write(target) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if target.suffix.lower() == ".tsv" else ",", lineterminator="\n")
        for columns in _chunks(model, reader, config):
            if not rows:
                writer.writerow(map(spreadsheet_safe, columns) if config["escape"] else columns)
            writer.writerows(zip(*columns.values()))
            rows += len(columns["prediction"])
        require(rows, f"{source} has no rows.")
    for note in dict.fromkeys(reading.notes):
        say(note)
    for message in reading.warnings.values():
        warn(message)
    say(f"Labelled {plural(rows, 'row')} with {model.run.label}, into {target}")
    return 0


def _chunks(model: "Model", reader: "InputReader", config: Config) -> Iterator[dict[str, Any]]:
    """The output's columns, a chunk of rows at a time."""
    import numpy as np

    from ecc.data.columns import find_column
    from ecc.data.values import distinct

    def spelled(texts: Any, places: np.ndarray) -> np.ndarray:
        return np.array([*map(spreadsheet_safe, texts)] if config["escape"] else texts, dtype=object)[places]

    for x, cells in reader.from_file(as_path(config["input"])):
        kept = (
            ["file"]
            if cells.coded == ("file",) == tuple(cells.names)
            else [find_column(cells, name, "keep") for name in config["keep"]]
        )
        require("prediction" not in kept, "keep names a column called prediction, which the output has already.")
        columns = {name: spelled(*distinct(cells[name])) for name in kept}
        scores = model.scores(x)
        answers = model.answers(scores)
        columns["prediction"] = spelled([*model.classes, ""], answers)
        if model.rule and model.rule.reject_cost is not None:
            columns["rejected"] = (answers < 0).astype(int)
        if config["probabilities"]:
            columns |= {
                f"p_{name}": np.char.mod("%.7g", own) for name, own in zip(model.classes, model.calibration(scores).T)
            }
        yield columns
