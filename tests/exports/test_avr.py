"""Where an AVR differs: its int has 16 bits, an array at most 32,767 bytes, and a pointer reaches 64 kB."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import torch
from boards import avr_answers
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRICT_C, needs, needs_compiler
from torch import nn

import ecc
from ecc import learners as L
from ecc.exports import checking
from ecc.exports.c import avr
from ecc.exports.c.source import sources
from ecc.exports.c.text import snippet
from ecc.exports.c.writer import Writer
from ecc.runs import record
from ecc.scores.rule import Rule
from ecc.targets import compiler

pytestmark = needs("avr-gcc", "simavr")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


def with_positive_thresholds():
    """Readings on both sides of zero, whose class changes only far above it."""
    readings = np.random.RandomState(0).randint(-2000, 2000, (400, 2))
    frame = pd.DataFrame(readings, columns=["a", "b"])
    return ecc.data.frame(frame.assign(y=(frame.a > 700).astype(int) + (frame.b > 1200)), "y")


@pytest.mark.parametrize("layout", ["tables", "branches"])
def test_negative_inputs_stay_below_thresholds_that_are_stored_unsigned(layout, store, tmp_path):
    data = with_positive_thresholds()
    model = ecc.load(ecc.run(L.Integer(L.Tree(leaves=4)), data, store=store))
    rows = model.integer_input(data.test.x)
    assert "uint16_t threshold" in sources(model, layout="tables")["model.c"] and rows.min() < 0
    labels = avr_answers(tmp_path, sources(model, layout=layout), rows, "predict_int")
    assert labels == model.answers(model.scores(data.test.x)).tolist()
    assert np.mean(labels == data.test.y) > 0.9


@pytest.mark.parametrize("learner", [L.LDC(), L.Boosted(rounds=3)], ids=["ldc", "boosted"])
@pytest.mark.parametrize("kind", ["costs", "threshold"])
def test_a_rule_gives_pythons_answers(learner, kind, store, tmp_path):
    data = with_positive_thresholds()
    run = ecc.run(L.Integer(learner), data, store=store)
    rule = Rule.of(data.classes, 1, {"2": {"1": 300}}, {"0": 0.2, "1": 0.5, "2": 0.3}, 0.4)
    if kind == "threshold":
        lead = float(np.median(np.abs(np.diff(run.scored("val").scores[:, :2]))))
        rule = Rule(rule.classes, rule.costs, offsets=(0, lead, 0), run=run.result["files"][record.MODEL])
    model = ecc.load(run, rule=rule)
    scores = model.scores(data.test.x)
    labels = avr_answers(tmp_path, sources(model, layout="tables"), model.integer_input(data.test.x), "predict_int")
    assert labels == model.answers(scores).tolist() != scores.argmax(axis=1).tolist()


@pytest.mark.parametrize("name, hidden", [("integers", 80), ("floats", 20)])
@pytest.mark.filterwarnings("ignore:Rounding to integers")
def test_a_network_of_42_kb_gives_pythons_answers_on_an_atmega2560_and_here(name, hidden, store, tmp_path):
    random = np.random.RandomState(0)
    data = ecc.data.arrays(random.rand(40, 1, 23, 23).astype(np.float32), np.arange(40) % 2)
    network = nn.Sequential(nn.Flatten(), nn.Linear(23 * 23, hidden), nn.ReLU(), nn.Linear(hidden, 2))
    learner = L.Module(network, max_steps=3)
    model = ecc.load(ecc.run(L.Integer(learner) if name == "integers" else learner, data, store=store))
    x = data.test.x[:6]
    assert 41_000 < model.run.bytes < 50_000
    if model.quantiser:
        found = avr_answers(tmp_path, sources(model), model.integer_input(x), "scores_int")
        assert found == model.integer_scores(x).ravel().tolist()
    else:
        assert avr_answers(tmp_path, sources(model), x, "predict") == model.scores(x).argmax(axis=1).tolist()
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        assert not checking.agreement(model, x, *program.answers(x)).wrong.any()


def test_the_build_says_why_a_model_beyond_64_kb_cannot_work(store, tmp_path):
    """No one table is too large for the compiler, so it would build, and read the wrong bytes."""
    run = ecc.run(L.MLP(hidden=[80, 80, 80], max_steps=5), ecc.data.digits(per_class=6), store=store)
    ecc.export(run, out=tmp_path, check=False)
    done = subprocess.run(
        ["avr-gcc", "-mmcu=atmega2560", "-c", "model.c"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode and "and an AVR can read 64,000" in done.stderr


@needs_compiler
@settings(max_examples=5)
@given(
    width=st.sampled_from([1, 2, 4]),
    signed=st.booleans(),
    size=st.integers(avr.LARGEST_ARRAY - 4, avr.MOST_BYTES),
    run=st.sampled_from([1, 7, 3000]),
)
def test_every_value_of_a_large_table_is_read_as_it_is(width, signed, size, run, tmp_path_factory):
    lowest = -(2 ** (8 * width - 1)) if signed or width == 4 else 0
    values = np.random.RandomState(size).randint(lowest, lowest + 2 ** (8 * width), size // width)
    c = Writer()
    table = c.table("values", torch.from_numpy(values), run)
    code = f"""int ecc_predict_int(const ecc_input_t *limit) {{
        static const uint8_t zeros[2] IN_ROM = {{0, 0}};
        uint16_t total = 0;
        for (long i = 0; i < {len(values)}; i++)
            total = total * 3 + (uint16_t)ROM({table}[i + ROM(zeros[i & 1])]) + (ROM({table}[i]) > *limit);
        return total >> 1;
    }}"""
    header = "#include <stdint.h>\n#define ECC_N_CLASSES 1\ntypedef int16_t ecc_input_t;\n"
    header += "int ecc_predict_int(const ecc_input_t *);"
    source = "\n".join([header, snippet("prelude.c"), *c.tables, avr.reading_pieces(code, c.pieced)])
    expected = 0
    for value in values.tolist():
        expected = (expected * 3 + value + (value > -5)) % 2**16
    files = {"model.h": header, "model.c": source}
    assert avr_answers(tmp_path_factory.mktemp("avr"), files, np.int16([[-5]]), "predict_int") == [expected >> 1]
