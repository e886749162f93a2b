"""MLPerf Tiny's networks from their files: our labels beside LiteRT's, and our C on the emulated chips."""

import os
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import ecc
from benchmarks.measuring import table
from ecc.exports.c.source import sources
from ecc.io.text import count, percent
from ecc.learners import File
from ecc.runs.classifier import Model
from ecc.targets.costs import measure
from ecc.targets.target import Target

MULTIPLY_ADDS = {"images": 12_501_632, "keywords": 2_656_768}  # as MLPerf Tiny counts them
EMULATED_ROWS = 20
MADE_UP_ROWS = 3000


@contextmanager
def cifar10(part: str = "") -> Iterator[Path]:
    """Unpacks CIFAR-10, or its train or test part, and yields the folder."""
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(Path(os.environ["ECC_DATA"], "cifar10.tar.xz")) as archive:
            members = (member for member in archive if member.name.removeprefix("./").startswith(part))
            archive.extractall(folder, members, filter="data")
        yield Path(folder, part)


def inputs() -> dict[str, ecc.data.Data]:
    """Returns CIFAR-10's test images and, since the keyword net's front end is not in its file, smooth noise."""
    with cifar10("test") as folder:
        images = ecc.data.images(folder, range=(0, 255), val=0, test=0.05)
    noise = np.random.RandomState(0).randn(MADE_UP_ROWS, 49, 10).cumsum(axis=1).astype(np.float32)
    return {"images": images, "keywords": ecc.data.arrays(noise, np.arange(MADE_UP_ROWS) % 12, kind="table", val=0)}


def litert_labels(path: Path, x: np.ndarray) -> np.ndarray:
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    [first] = interpreter.get_input_details()
    [last] = interpreter.get_output_details()
    _, height, width, planes = first["shape"]
    x = x.reshape(-1, 1, planes, height, width).transpose(0, 1, 3, 4, 2)
    scale, zero = first["quantization"]
    labels = []
    for image in np.clip(np.rint(x / scale) + zero, -128, 127) if scale else x:
        interpreter.set_tensor(first["index"], image.astype(first["dtype"]))
        interpreter.invoke()
        labels.append(interpreter.get_tensor(last["index"]).argmax())
    return np.array(labels)


def on_chips(model: Model, x: np.ndarray, labels: np.ndarray, multiply_adds: int) -> Iterator[list[str]]:
    entry, rows = ("ecc_predict_int", model.integer_input(x)) if model.quantiser else ("ecc_predict", x)
    for target in ("cortex-m4f", "cortex-m0plus") if model.quantiser else ("cortex-m4f",):
        for layout in ("fast", "small") if model.quantiser else ("auto",):
            cost, answers = measure(sources(model, layout=layout), Target.of(target), entry, rows)
            figures = map(count, (cost.flash, cost.ram, round(cost.cycles)))
            same = f"{(answers == labels).sum()} of {len(rows)}"
            yield [target, layout, *figures, f"{cost.cycles / multiply_adds:.2f}", same]


def rows() -> Iterator[list[str]]:
    all_data = inputs()
    for path in sorted(Path(os.environ["ECC_DATA"], "models").glob("*.tflite")):
        task = path.name.partition("-")[0]
        data = all_data[task]
        with tempfile.TemporaryDirectory() as store:
            model = ecc.load(ecc.run(File(path), data, store=store))
            x = np.concatenate([data.test.x, data.train.x])
            theirs = litert_labels(path, x)
            same = f"{percent((model.scores(x).argmax(axis=1) == theirs).mean())} of {len(x):,}"
            for cells in on_chips(model, x[:EMULATED_ROWS], theirs[:EMULATED_ROWS], MULTIPLY_ADDS[task]):
                yield [path.name, same, *cells]


def main() -> None:
    header = "File", "LiteRT's label", "Core", "Layout", "Flash", "RAM", "Cycles", "A multiply-add", "On the chip"
    table("Networks from files.", header, rows())
