"""Trained networks from files, against LiteRT and ONNX Runtime."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from network_files import Tflite, by_litert, by_onnxruntime, write_onnx
from onnxruntime.quantization import CalibrationDataReader, quantize_static
from support import STRICT_C, TARGETS, fit, needs_compiler, report, scores
from torch import nn

import ecc
from ecc.convert.files.integers import Integers
from ecc.convert.files.network import Clamp, Levels, Refused, Weights
from ecc.errors import EccError
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import File, Integer
from ecc.targets import compiler
from ecc.targets.costs import measure
from ecc.targets.target import Target

CLASSES = 5
SHAPE = 11, 9, 3  # height, width, planes


def pictures(rows=60, seed=0):
    return np.random.RandomState(seed).randint(0, 256, (rows, *SHAPE)).astype(np.float32)


def planes_first(images):
    return np.moveaxis(images, -1, 1)


def our_scores(path, inputs, classes=CLASSES):
    """Converts the file for inputs that have their planes first, and scores them."""
    rows = inputs.reshape(len(inputs), -1)
    image_shape = inputs.shape[1:] if inputs.ndim == 4 else None
    return scores(fit(File(path), rows, np.arange(len(rows)) % classes, image_shape=image_shape)[0], rows)


def residual(net):
    x = net.conv(net.input, 6, (3, 2), (2, 1))
    x = net.add(x, net.conv(net.conv(x, 5, (3, 3)), 6, (3, 3), activation="NONE"))
    x = net.add(net.conv(x, 8, (1, 1), (2, 2), activation="NONE"), net.conv(x, 8, (3, 3), (2, 2), activation="RELU6"))
    return net.dense(net.pool(x, "AVERAGE_POOL_2D", (2, 4), (1, 1)), CLASSES)


def separable(net):
    x = net.conv(net.pad(net.conv(net.input, 8, (4, 4), same=False), 1, 2), None, (3, 3), (2, 2), same=False)
    x = net.pool(net.conv(x, 37, (1, 1)), "MAX_POOL_2D", (3, 2), (1, 2), same=True)
    return net.dense(net.mean(net.conv(x, None, (2, 2))), CLASSES)


def curved(net):
    x = net.curve(net.conv(net.input, 4, (1, 5), (3, 2), activation="NONE"), "TANH")
    return net.dense(net.curve(net.dense(x, 9), "LOGISTIC"), CLASSES)


def tflite(folder, layers=residual, integer=True, seed=0):
    net = Tflite(SHAPE, integer, seed)
    return net.write(layers(net), folder / "net.tflite")


@pytest.fixture(scope="module")
def data():
    return ecc.data.arrays(pictures(100), np.arange(100) % CLASSES)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("layers", [residual, separable, curved])
def test_an_int8_tflite_gives_literts_very_integers(tmp_path, layers, seed):
    path = tflite(tmp_path, layers, seed=seed)
    theirs = by_litert(path, pictures(200)).astype(int) + 128
    unit = File(path).network.operators[File(path).network.output].steps[-1].scale
    assert len(np.unique(theirs)) >= 10
    np.testing.assert_array_equal(np.rint(our_scores(path, planes_first(pictures(200))) / unit), theirs)


@pytest.mark.parametrize("layers", [residual, separable, curved])
def test_a_float_tflite_gives_literts_scores(tmp_path, layers):
    path = tflite(tmp_path, layers, integer=False)
    np.testing.assert_allclose(our_scores(path, planes_first(pictures())), by_litert(path, pictures()), atol=1e-3)


@needs_compiler
@pytest.mark.parametrize("arithmetic", ["int8 file", "floats", "rounded here"])
@pytest.mark.parametrize("layers", [residual, separable, curved])
def test_its_counts_agree_and_its_exports_give_its_scores(tmp_path, data, layers, arithmetic):
    learner = File(tflite(tmp_path, layers, integer=arithmetic == "int8 file"))
    model = ecc.load(ecc.run(Integer(learner) if arithmetic == "rounded here" else learner, data, store=tmp_path))
    assert model.run.flops == model.run.flops_fvcore
    expected = model.scores(data.test.x)
    tolerance = 1e-3 if arithmetic == "floats" else 0
    np.testing.assert_allclose(checking.onnx_answers(to_onnx(model), data.test.x)[1], expected, atol=tolerance)
    for layout in ("small", "fast"):
        with compiler.compiled(sources(model, layout=layout), flags=STRICT_C) as program:
            np.testing.assert_allclose(program.answers(data.test.x)[1], expected, atol=tolerance)


class Skip(nn.Module):
    def __init__(self, inner, side_by_side):
        super().__init__()
        self.inner = inner
        self.side_by_side = side_by_side

    def forward(self, x):
        return torch.cat([x, self.inner(x)], dim=1) if self.side_by_side else x + self.inner(x)


class ByView(nn.Module):
    def forward(self, x):
        return x.transpose(1, -1).reshape(x.size(0), -1)


ACTIVATIONS = nn.ReLU, nn.ReLU6, nn.Tanh, nn.Sigmoid, nn.Hardswish, nn.Hardsigmoid, nn.LeakyReLU, nn.Identity


@st.composite
def networks(draw):
    """Draws a module and its input's shape, on images or along time."""
    axes = draw(st.sampled_from([2, 1]))
    torch.manual_seed(draw(st.integers(0, 999)))
    shape = draw(st.integers(1, 3)), *(draw(st.integers(7, 14)) for _ in range(axes))
    layers = nn.Sequential()

    def of(name):
        return getattr(nn, f"{name}{axes}d")

    def each(low, highs):
        return tuple(draw(st.integers(low, high)) for high in highs)

    def shape_now():
        return layers.eval()(torch.zeros(1, *shape)).shape[1:]

    for _ in range(draw(st.integers(1, 5))):
        planes, *sides = shape_now()
        size = each(1, [min(side, 4) for side in sides])
        window = {"kernel_size": size, "stride": each(1, [2] * axes)}
        padding = each(0, [taps // 2 for taps in size])
        kind = draw(st.sampled_from(["conv", "depthwise", "same", "skip", "max", "mean", "norm"]))
        if kind in ("conv", "depthwise"):
            groups = planes if kind == "depthwise" else 1
            layers.append(
                of("Conv")(planes, groups * draw(st.integers(1, 3)), padding=padding, groups=groups, **window)
            )
        elif kind in ("same", "skip"):
            conv = of("Conv")(planes, planes, size, padding="same")
            layers.append(conv if kind == "same" else Skip(conv, draw(st.booleans())))
        elif kind == "norm":
            layers.append(of("BatchNorm")(planes))
            layers[-1].running_mean.normal_(std=0.3)
            layers[-1].running_var.uniform_(0.5, 2)
        else:
            layers.append(of("MaxPool")(padding=padding, **window) if kind == "max" else of("AvgPool")(**window))
        layers.append(draw(st.sampled_from(ACTIVATIONS))())
    if draw(st.booleans()):
        layers.append(of(draw(st.sampled_from(["AdaptiveAvgPool", "AdaptiveMaxPool"])))(1))
    layers.append(draw(st.sampled_from([nn.Flatten, ByView]))())
    return layers.append(nn.Linear(*shape_now(), CLASSES)), shape


@pytest.mark.filterwarnings("ignore:Using padding=.same.")
@settings(max_examples=40)
@given(network=networks(), softmax=st.booleans())
def test_any_small_network_that_torch_exports_gives_onnx_runtimes_outputs(tmp_path_factory, network, softmax):
    module, shape = network
    module = nn.Sequential(module, nn.Softmax(dim=1)) if softmax else module
    path = write_onnx(module, shape, tmp_path_factory.mktemp("onnx") / "net.onnx")
    inputs = 3 * np.random.RandomState(0).randn(20, *shape)
    ours = torch.tensor(our_scores(path, inputs))
    np.testing.assert_allclose(ours.softmax(dim=1) if softmax else ours, by_onnxruntime(path, inputs), atol=1e-4)


def test_an_onnx_file_in_int8_stays_in_integers_and_gives_onnx_runtimes_labels(tmp_path):
    torch.manual_seed(0)
    block = Skip(nn.Sequential(nn.Conv2d(6, 6, 3, padding=1, groups=6), nn.ReLU(), nn.Conv2d(6, 6, 1)), False)
    module = nn.Sequential(nn.Conv2d(3, 6, 3), nn.ReLU(), block, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, CLASSES))
    inputs = planes_first(pictures(500)) / 64 - 2

    class Calibration(CalibrationDataReader):
        batches = iter([{"x": inputs}])

        def get_next(self):
            return next(self.batches, None)

    path = tmp_path / "int8.onnx"
    quantize_static(write_onnx(module, inputs.shape[1:], tmp_path / "net.onnx"), path, Calibration(), per_channel=True)
    assert File(path).network.is_integer
    theirs = by_onnxruntime(path, inputs)
    ours = our_scores(path, inputs)
    assert len(set(theirs.argmax(axis=1))) > 2
    assert (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean() > 0.99


@pytest.mark.parametrize("integer", [False, True])
def test_a_single_probability_chooses_between_two_classes(tmp_path, integer):
    path = tflite(tmp_path, lambda net: net.curve(net.dense(net.input, 1), "LOGISTIC"), integer)
    expected = by_litert(path, pictures())[:, 0] > (0 if integer else 0.5)
    assert 5 < expected.sum() < 55
    np.testing.assert_array_equal(our_scores(path, planes_first(pictures()), classes=2).argmax(axis=1), expected)


def test_it_gets_the_files_own_pixels_and_a_better_range_is_named(tmp_path, digits):
    x = torch.from_numpy(digits.train.x)
    targets = torch.eye(10)[digits.train.y]
    solution = torch.linalg.lstsq(torch.cat([x - 5, torch.ones(len(x), 1)], dim=1), targets, driver="gelsd").solution
    dense = nn.Linear(64, 10)
    dense.weight.data = solution[:64].T
    dense.bias.data = solution[64] - 5 * solution[:64].sum(dim=0)
    path = write_onnx(
        nn.Sequential(nn.Flatten(), dense, nn.Hardsigmoid(), nn.Softmax(1)), (1, 8, 8), tmp_path / "n.onnx"
    )
    with pytest.warns(ecc.errors.EccWarning, match=r"set model.range=\[-?[01],1\]"):
        as_stored = ecc.run(File(path), digits, store=tmp_path)
    stored_labels = by_onnxruntime(path, 16 * digits.test.x.reshape(-1, 1, 8, 8)).argmax(axis=1)
    assert as_stored.error_test == pytest.approx((stored_labels != digits.test.y).mean(), abs=0.01)
    assert ecc.run(File(path, range=(0, 1)), digits, store=tmp_path).error_test < 0.1


@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
def test_a_file_that_is_cut_short_or_has_a_wrong_byte_is_read_or_refused_by_name(tmp_path, suffix):
    module = nn.Sequential(nn.Conv2d(3, 2, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2, CLASSES))
    path = tflite(tmp_path) if suffix == "tflite" else write_onnx(module, (3, 11, 9), tmp_path / "net.onnx")
    whole = path.read_bytes()
    for length in (0, 5, len(whole) // 2):
        path.write_bytes(whole[:length])
        with pytest.raises(EccError, match=f"net.{suffix} "):
            our_scores(path, planes_first(pictures(5)))
    random = np.random.RandomState(0)
    refusals = []
    for place in random.randint(len(whole), size=60):
        path.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        try:
            our_scores(path, planes_first(pictures(5)))
        except EccError as error:
            refusals.append(str(error))
    assert refusals
    assert all(refusal.startswith(f"net.{suffix} ") for refusal in refusals)


def test_what_cannot_be_measured_is_refused_by_name(tmp_path, data, digits):
    def refusal(path, rows=data):
        with pytest.raises(EccError) as raised:
            ecc.run(File(path), rows, store=tmp_path)
        return str(raised.value)

    with_gelu = tflite(tmp_path, lambda net: net.dense(net.operator("GELU", [net.input], SHAPE), CLASSES))
    assert "uses the operator GELU" in refusal(with_gelu)
    with_elu = nn.Sequential(nn.Flatten(), nn.ELU(), nn.Linear(297, CLASSES))
    assert "uses the operator Elu" in refusal(write_onnx(with_elu, (3, 11, 9), tmp_path / "net.onnx"))
    assert "takes an input of 11×9×3, but the data's is 8×8×1" in refusal(tflite(tmp_path), digits)
    assert "scores 7 classes" in refusal(tflite(tmp_path, lambda net: net.dense(net.input, 7)))
    assert "There is no file" in refusal(tmp_path / "missing.onnx")


def test_a_rectifier_that_is_not_rounded_is_refused_and_not_moved_behind_the_next_layer():
    path = Integers(Levels(0.1, 128))
    path.clamp(Clamp(0), 2)
    with pytest.raises(Refused, match="in floats"):
        path.multiply(Weights(np.ones((2, 2), int), np.ones(2), None))


def test_a_file_that_has_changed_is_measured_again(tmp_path, data):
    first, second = (ecc.run(File(tflite(tmp_path, seed=seed)), data, store=tmp_path) for seed in range(2))
    assert first.folder != second.folder


@pytest.mark.parametrize("target", TARGETS)
def test_an_int8_file_on_a_signal_answers_a_stream_on_the_chip(tmp_path, target):
    net = Tflite((1, 24, 2), integer=True)
    path = net.write(net.dense(net.conv(net.input, 6, (1, 5), (1, 2)), CLASSES), tmp_path / "net.tflite")
    windows = np.random.RandomState(0).randint(0, 256, (80, 2, 24)).astype(np.float32)
    data = ecc.data.arrays(windows, np.arange(80) % CLASSES, kind="signal")
    model = ecc.load(ecc.run(File(path), data, store=tmp_path))
    expected = by_litert(path, data.test.x.reshape(-1, 2, 24).swapaxes(1, 2)).argmax(axis=1)
    rows = model.integer_input(data.test.x)
    np.testing.assert_array_equal(measure(sources(model), Target.of(target), "ecc_predict_int", rows)[1], expected)
    assert ecc.export(model.run, out=tmp_path / "firmware", target=target).notes


def test_a_search_learns_from_a_file_and_its_verdict_compares_the_two(cli, tmp_path, digits):
    dense = nn.Linear(64, 10)
    stage = ecc.load(ecc.run(ecc.learners.LDC(), digits, store=tmp_path / "elsewhere")).stages.stages[-1]
    dense.load_state_dict({"weight": stage.weight / 16, "bias": stage.bias})
    write_onnx(nn.Sequential(nn.Flatten(), dense), (1, 8, 8), "mine.onnx")
    printed = cli("search", "teacher=file", "teacher.path=mine.onnx", "models=[mlp]", "trials=2", "limit.bytes=2000")
    runs = ecc.stored_runs("outputs/runs")
    assert {run.result["settings"].get("teacher") for run in runs if run.model == "mlp"} == {"file"}
    [theirs] = [run for run in runs if run.model == "file"]
    [sentence] = report("decision.json")["beside_files"]
    assert sentence in printed
    assert "times fewer bytes" in sentence
    assert sentence.endswith(f"against {theirs.error_test:.2%}.")


def test_mlperf_tinys_int8_networks_give_literts_labels(real_data):
    if not (real_data / "models").is_dir():
        pytest.skip("needs models/ in ECC_DATA")
    random = np.random.RandomState(0)
    images = random.randint(0, 256, (100, 4, 4, 3)).repeat(8, axis=1).repeat(8, axis=2).astype(np.float32)
    sounds = 6 * random.randn(100, 49, 10, 1).astype(np.float32)
    for name, inputs, classes in (("images", images, 10), ("keywords", sounds, 12)):
        path = real_data / "models" / f"{name}-int8.tflite"
        labels = our_scores(path, planes_first(inputs), classes).argmax(axis=1)
        assert len(set(labels)) > 1
        np.testing.assert_array_equal(labels, by_litert(path, inputs).argmax(axis=1))
