"""Units that a file states, in its names or in a row under them, when a trained model reads it."""

import numpy as np
import pytest

import ecc
from ecc.data.readers.cells import Reading
from ecc.data.signals.inputs import SignalReader
from ecc.data.tables.inputs import InputReader

VALUES = np.random.RandomState(0).randn(400, 2).round(2)


def write(path, head):
    rows = [f"{a},{b},{'ab'[i // 200]}" for i, (a, b) in enumerate(VALUES)]
    path.write_text("\n".join([head, *rows]) + "\n", encoding="utf-8")
    return path


def model_input(kind, trained, given, folder):
    """Returns the two columns that a model trained under one head gets from a file under another."""
    training, new = write(folder / "train.csv", trained), write(folder / "new.csv", given)
    if kind == "table":
        data = ecc.data.table(training, "y")
        return np.concatenate([x for x, _ in InputReader(data.schema, data.classes, Reading()).from_file(new)])
    data = ecc.data.signal(training, "y", window=4, hop=4)
    windows = np.concatenate([x for x, _ in SignalReader(data.schema, Reading()).from_file(new)])
    return windows.reshape(-1, 2, 4).transpose(0, 2, 1).reshape(-1, 2)


@pytest.mark.parametrize("kind", ["table", "log"])
@pytest.mark.parametrize("units", ["g,g,", "-,-,", "g,-,-", "[g],[m/s²],[]", "g,,"])
def test_a_row_of_units_gets_no_label(kind, units, tmp_path):
    for trained in ("ax,ay,y", f"ax,ay,y\n{units}"):
        np.testing.assert_allclose(model_input(kind, trained, f"ax,ay,y\n{units}", tmp_path), VALUES, rtol=1e-6)


@pytest.mark.parametrize(
    "kind, trained",
    [
        ("table", "ax (g),ay (g),y"),
        ("table", "ax [g],ay [g],y"),
        ("table", "ax,ay,y\ng,g,"),
        ("log", "ax (g),ay (g),y"),
        ("log", "ax,ay,y\ng,g,"),
    ],
)
@pytest.mark.parametrize("given", ["ax (m/s²),ay (m/s²),y", "ax,ay,y\nm/s²,m/s²,", "ax (g),ay (g),y\ng,m/s²,"])
def test_another_stated_unit_is_refused(kind, trained, given, tmp_path):
    with pytest.raises(ecc.EccError, match='new.csv gives "a.*" in m/s², but "a.*" was in g in training'):
        model_input(kind, trained, given, tmp_path)


@pytest.mark.parametrize("kind", ["table", "log"])
@pytest.mark.parametrize("given", ["ax [m/s^2],ay [dps],y", "ax,ay,y\nm/s/s,deg/sec,"])
def test_the_same_unit_may_be_stated_in_another_way(kind, given, tmp_path):
    np.testing.assert_allclose(model_input(kind, "ax (m/s²),ay (°/s),y", given, tmp_path), VALUES, rtol=1e-6)
