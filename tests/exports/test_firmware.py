"""The exported folder in other people's builds, and on other boards."""

import re

import numpy as np
import pytest
from boards import on_avr, on_microbit, output_of
from contract import mixed_table
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRICT_C, needs, needs_arm, needs_compiler
from torch import nn

import ecc
from ecc import learners as L
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.learners import descent
from ecc.scores.rule import Rule
from ecc.targets import compiler
from ecc.targets.emulator import Chip
from ecc.targets.firmware import build
from ecc.targets.target import Target

ON_IMAGES = {
    "convnet": L.ConvNet(channels=(4, 8), hidden=8, epochs=10, depthwise=True),
    "mlp": L.MLP(hidden=20, epochs=10, prune=0.8),
    "forest": L.RandomForest(4, leaves=200),
}
ON_TABLES = {
    "cascade": L.Cascade([L.Tree(leaves=2), L.QDC(), L.Boosted(rounds=4, lead=3)]),
    "ensemble": L.Ensemble([L.SVC(), L.KNN(3), L.Logistic(epochs=10)]),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


def trained(name, bits, store):
    learner = (ON_IMAGES | ON_TABLES)[name]
    data = ecc.data.digits(per_class=20) if name in ON_IMAGES else mixed_table()
    return ecc.run(learner if bits == 32 else L.Integer(learner, bits), data, store=store), data


def rule_for(run):
    return Rule.of(run.result["data"]["classes"], 1, {"0": {"1": 30}}, None, 0.1)


EACH = pytest.mark.parametrize(
    "name, bits", [*((name, bits) for name in ON_IMAGES | ON_TABLES for bits in (32, 8)), ("convnet", 4), ("mlp", 2)]
)


@needs("avr-gcc", "simavr")
@EACH
def test_with_16_bit_ints_on_an_avr_it_passes_its_self_test_from_flash(name, bits, store, tmp_path):
    run, _ = trained(name, bits, store)
    ecc.export(run, out=tmp_path, layout="tables", rule=rule_for(run) if name == "cascade" else None, check=False)
    assert on_avr(tmp_path) == (0, 0)


@needs("c++")
@EACH
def test_it_compiles_as_cpp_and_passes_its_self_test(name, bits, store, tmp_path):
    run, _ = trained(name, bits, store)
    ecc.export(run, out=tmp_path, prefix="my", rule=rule_for(run), check=False)
    output_of("c++", *STRICT_C, "-DMY_SELF_TEST_MAIN", "-x", "c++", "model.c", "selftest.c", folder=tmp_path)
    assert output_of(tmp_path / "a.out", folder=tmp_path) == f"Model {ecc.load(run).id}\n"


@needs("arm-none-eabi-gcc", "qemu-system-arm")
def test_a_firmware_boots_in_qemu_and_gives_the_same_labels(store, tmp_path):
    run, data = trained("convnet", 8, store)
    ecc.export(run, out=tmp_path, check=False)
    *labels, wrong = on_microbit(tmp_path, ecc.load(run).integer_input(data.test.x))
    assert (labels, wrong) == (run.scored("test").predicted.tolist(), 0)


@needs("cmake", "cc")
def test_cmake_builds_it_and_the_self_test_finds_a_wrong_weight(store, tmp_path):
    source = ecc.export(trained("convnet", 8, store)[0], out=tmp_path / "model", check=False).files[0]
    source.write_text(re.sub(r"(offset_1\[\d+\] IN_ROM = \{\s*)", r"\g<1>9000000 + ", source.read_text()))
    lines = "project(app C)", "add_subdirectory(model)", "add_executable(app main.c)"
    (tmp_path / "CMakeLists.txt").write_text("\n".join([*lines, "target_link_libraries(app PRIVATE ecc_model)"]))
    (tmp_path / "main.c").write_text('#include "model.h"\nint main(void) { return ecc_self_test() != 5; }')
    for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"]):
        output_of(*command, folder=tmp_path)
    assert output_of(tmp_path / "build/app", folder=tmp_path) == ""


def test_a_users_own_build_file_is_left_alone(store, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("project(mine)")
    for _ in range(2):
        with pytest.warns(UserWarning, match="CMakeLists.txt is not ours"):
            files = ecc.export(trained("mlp", 8, store)[0], out=tmp_path, check=False).files
        assert [file.name for file in files] == ["model.c", "model.h", "selftest.c"]
    assert (tmp_path / "CMakeLists.txt").read_text() == "project(mine)"


@needs_arm
@pytest.mark.parametrize("name", ["mlp", "cascade"])
def test_a_rule_in_integers_answers_as_python_does_and_nearly_as_with_floats(name, store):
    run, data = trained(name, 8, store)
    model = ecc.load(run, rule=rule_for(run))
    x = np.concatenate([data.test.x, checking.made_up_rows(model, data.test.x)])
    firmware = build(sources(model), Target.of("cortex-m0plus"), ["ecc_predict_int"])
    expected = model.answers(model.scores(x))
    assert not [name for name in firmware.functions if name.startswith(("__aeabi_f", "__aeabi_d", "exp"))]
    chip = Chip(firmware)
    assert [chip.call("ecc_predict_int", row).result for row in model.integer_input(x)] == expected.tolist()
    assert -1 in expected and (expected == model.rule.decide(model.calibration(model.scores(x)))).mean() > 0.98


@needs_arm
def test_the_dual_multiply_add_saves_instructions_and_changes_no_score(store):
    model = ecc.load(ecc.run(L.Integer(L.LDC()), data := ecc.data.digits(), store=store))
    found = []
    flags = Target.of("cortex-m4f").flags
    for macro in ([], ["-DECC_NO_DSP"]):
        target = Target.of({"core": "cortex-m4f", "flags": [*flags, *macro]})
        chip = Chip(build(sources(model), target, ["ecc_scores_int"]))
        instructions = chip.call("ecc_scores_int", model.integer_input(data.test.x)[0]).instructions
        found.append((instructions, chip.output(np.int32, 10).tolist()))
    assert found[0][0] < 0.85 * found[1][0] and found[0][1] == found[1][1]


@needs_arm
@pytest.mark.parametrize("bits", [32, 8, 4])
def test_pruned_weights_cost_no_more_than_dense_ones(bits, store, monkeypatch):
    monkeypatch.setattr(descent, "MIN_STEPS", 20)
    learners = [L.MLP(hidden=24, epochs=2, prune=share) for share in (0, 0.3, 0.7, 0.9)]
    runs = [ecc.run(mlp if bits == 32 else L.Integer(mlp, bits), ecc.data.digits(), store=store) for mlp in learners]
    dense, *pruned = (ecc.choose([run], target="cortex-m4f", cost="flash").choice for run in runs)
    assert all(point.flash <= dense.flash + 100 and point.cycles <= 1.02 * dense.cycles for point in pruned)
    assert pruned[-1].flash < dense.flash and pruned[-1].cycles < dense.cycles / 2


@st.composite
def image_networks(draw):
    """Convolutions, whole or in groups, and poolings, on 12 × 12 pixels."""
    layers = []
    planes = 2
    side = 12
    for _ in range(draw(st.integers(1, 3))):
        size = draw(st.integers(1, min(side, 5)))
        stride = draw(st.integers(1, 3))
        padding = draw(st.integers(0, size // 2))
        groups = draw(st.sampled_from([1, 2, planes]))
        layers += [nn.Conv2d(planes, planes := planes * draw(st.integers(1, 2)), size, stride, padding, groups=groups)]
        side = (side + 2 * padding - size) // stride + 1
        after = [draw(st.sampled_from([nn.ReLU(), nn.Tanh(), nn.Identity()]))]
        if side > 1 and draw(st.booleans()):
            after = [*after, draw(st.sampled_from([nn.MaxPool2d(2), nn.AvgPool2d(2)]))]
            side = side // 2
        layers += draw(st.permutations(after))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(planes * side**2, 2))


@needs_compiler
@settings(max_examples=15)
@given(network=image_networks(), bits=st.sampled_from([32, 8, 4, 2]))
@pytest.mark.filterwarnings("ignore:Rounding to integers")
def test_any_fused_image_network_gives_pythons_scores_within_its_arena(network, bits, store):
    x = np.random.RandomState(0).rand(60, 2, 12, 12).astype(np.float32)
    learner = L.Module(network, max_steps=3)
    data = ecc.data.arrays(x, (x[:, 0, 5, 5] > 0.5).astype(int))
    model = ecc.load(ecc.run(learner if bits == 32 else L.Integer(learner, bits), data, store=store))
    with compiler.compiled(
        sources(model), flags=[*STRICT_C, "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    ) as program:
        assert not checking.agreement(model, data.test.x, *program.answers(data.test.x)).wrong.any()
