"""What every front end and every model of signals must do, in floats and in integers."""

import re
import warnings

import numpy as np
import pytest
import torch
from boards import avr_answers
from contract import FLOAT_ROUTINE, named, strictly
from exact_onnx import hard_rows
from one_sample import tally_one
from pretend_device import pretend_device
from recordings import machine_log, write_whistles
from support import STRICT_C, TARGETS, configured, needs, needs_compiler, needs_gpu

import ecc
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import descent
from ecc.runs.counting import measure
from ecc.targets import compiler
from ecc.targets.emulator import Chip
from ecc.targets.firmware import build

ON_LOGS = [
    {"model": "ldc", "features": "statistics"},
    {"model": "logistic", "features": "statistics", "features__m": 5, "augment": 1},
    {"model": "boosted", "features": "statistics", "model__rounds": 5},
    {"model": "tree", "features": "spectrum"},
    {"model": "ridge", "features": "dilated", "features__pool": 700},
    {"model": "boosted", "features": "dilated", "features__pool": 700, "features__m": 30, "model__rounds": 5},
    {"model": "mlp", "features": "spectrum", "features__frame": 16, "features__bands": 4},
    {"model": "convnet", "model__over_time": "mean"},
    {"model": "convnet", "model__depthwise": True, "augment": 1},
]
OVER_BANDS = {"model__planes": [4], "model__noise": 0.3, "model__muon": True}
ON_SOUND = [
    {"model": "convnet", "features": "logmel", "features__bands": 12, "model__strides": 1, **OVER_BANDS},
    {"model": "convnet", "features": "mfcc", "features__m": 8, "model__depthwise": True, "augment": 1},
    {"model": "extra_trees", "features": "mfcc", "model__trees": 9},
    {"model": "ldc", "features": "logmel", "features__bands": 6, "features__frame": 64, "features__stride": 300},
]
CASES = [case | {"data": "log"} for case in ON_LOGS] + [case | {"data": "sound"} for case in ON_SOUND]
EITHER = [case | {"arithmetic": arithmetic} for case in CASES for arithmetic in ("float", "int")]


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signals")
    machine_log().to_csv(folder / "log.csv", index=False)
    log = ecc.data.signal(folder / "log.csv", "state", window=64, hop=24, group="machine")
    return {"log": log, "sound": ecc.data.audio(write_whistles(folder / "whistles"))}


def train(values, sets, store, device="cpu"):
    with warnings.catch_warnings(action="ignore"):
        learner = configured(**{key: value for key, value in values.items() if key != "data"})
        return ecc.run(learner, sets[values["data"]], store=store, device=device)


@pytest.fixture(scope="module", params=EITHER, ids=named)
def trained(request, sets, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(descent, "MIN_STEPS", 150)
        run = train(request.param, sets, tmp_path_factory.getbasetemp() / "signal-runs")
    return ecc.load(run), sets[request.param["data"]].test.x


def test_it_tells_the_classes_apart_and_its_scores_survive_saving(trained):
    model, x = trained
    assert model.run.error_test <= 0.07
    np.testing.assert_array_equal(model.scores(x), model.run.scored("test").scores)


def test_its_count_equals_the_trace_or_a_one_sample_tally(trained):
    model, x = trained
    if not model.stages.branches:
        assert all(row["flops"] == row["flops_fvcore"] for row in model.run.result["stages"])
        assert model.run.flops == model.run.flops_fvcore
        return
    rows = torch.from_numpy(x[:4])
    np.testing.assert_array_equal(measure(model.stages, rows).flops, [tally_one(model.stages, row)[1] for row in rows])


@needs_compiler
def test_its_c_is_clean_and_gives_its_scores_from_windows_and_from_a_stream(trained):
    model, x = trained
    readings, windows = checking.as_stream(model.signal, x[:12])
    x = np.concatenate([x, windows, checking.made_up_rows(model, x)[:8], 0 * x[:1], 0 * x[:1] + 3, 1e3 * x[:1]])
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        assert not checking.agreement(model, x, *program.answers(x)).wrong.any()
        assert program.pushed(readings).tolist() == program.labels(windows).tolist()


def test_its_onnx_gives_its_scores(trained):
    model, x = trained
    if model.quantiser is not None:  # which must agree exactly
        x = np.concatenate([x, hard_rows(model, x)])
    assert not checking.agreement(model, x, *checking.onnx_answers(to_onnx(model), x)).wrong.any()


@pytest.mark.parametrize("target", TARGETS[:2])
def test_on_the_chip_a_stream_gives_the_scores_of_its_windows_within_the_stated_ram(trained, target):
    model, x = trained
    whole = model.quantiser is not None
    files = sources(model)
    readings, windows = checking.as_stream(model.signal, x[[0, -1]])
    entries = [f"ecc_{name}{'_int' if whole else ''}" for name in ("scores", "push_scores")]
    firmware = build(files, strictly(target), entries)
    kind = np.int32 if whole else np.float32
    chip = Chip(firmware)
    classes = len(model.classes)
    expected = []
    for window in model.integer_input(windows) if whole else windows:
        chip.call(entries[0], window)
        expected.append(chip.output(kind, classes).tolist())
    if whole:
        assert expected == model.integer_scores(windows).tolist()
        assert not [name for name in firmware.functions if FLOAT_ROUTINE.match(name)]
        readings = checking.as_stream(model.signal, model.integer_input(x[[0, -1]]))[0]
    pushed = [chip.output(kind, classes).tolist() for reading in readings if chip.call(entries[1], reading).result]
    assert pushed == expected
    assert firmware.static_ram + chip.painted_stack() <= int(re.search(r"ECC_RAM_BYTES (\d+)", files["model.h"])[1])


@needs("avr-gcc", "simavr")
@pytest.mark.parametrize("trained", [case | {"arithmetic": "int"} for case in CASES], ids=named, indirect=True)
def test_with_16_bit_ints_on_an_avr_a_stream_gives_pythons_scores_in_both_layouts(trained, tmp_path):
    model, x = trained
    x = np.stack([x[0], -30 * x[-1]])
    readings = checking.as_stream(model.signal, model.integer_input(x))[0]
    expected = model.integer_scores(checking.as_stream(model.signal, x)[1].copy()).ravel().tolist()
    branches = sources(model, layout="branches")
    tables = sources(model, layout="tables")
    for files in [tables] if branches == tables else [tables, branches]:
        assert avr_answers(tmp_path, files, readings, "push_scores_int") == expected


@pytest.mark.parametrize("values", [CASES[i] | {"arithmetic": "int"} for i in (1, 3, 6, 8, 9)], ids=named)
def test_it_trains_on_a_second_device(values, sets, tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "MIN_STEPS", 30)
    here = train(values, sets, tmp_path / "here")
    with pretend_device() as device:
        elsewhere = train(values, sets, tmp_path / "elsewhere", device)
    assert elsewhere.error_test == pytest.approx(here.error_test, abs=0.07)


@needs_gpu
def test_its_answers_are_the_same_on_cuda(trained):
    model, x = trained
    assert ecc.load(model.run, device="cuda").predict(x).tolist() == model.predict(x).tolist()
