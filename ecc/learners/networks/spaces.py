"""The search spaces of the families that are trained by gradient descent."""

import math
from dataclasses import replace
from typing import Any

from ecc.learners.space import Problem, Range, Space, Values, short, up_to
from ecc.learners.svm.learner import kernel_machine_estimate

# Rough speeds of one core, which only share out the time: a step's overhead, and FLOPs a second of a forward pass.
STEP_SECONDS = 5e-4
DENSE_SPEED = 1.2e10
CONVOLUTION_SPEED = 2.5e9
IMAGE_SPEED = 2.8e10
UNIT_SECONDS = 6e-9  # to normalise and rectify one value of an image, and for their gradients
LANES = 8  # planes, which a convolution works on at once
FASTEST_SPEED = 1.5e11  # of all the passes. No training is planned for more
A_DAY = 86_400
SPEED_ALONG_TIME = 5e9
UNIT_FLOPS = 40  # a unit's activation takes about as long as so many
GAUSSIAN_FLOPS = 100  # and a Gaussian as so many
BATCH = 256
SMALL_BATCH = 64  # for signals, and for data with few rows
IMAGE_BATCH = 128
FEW_ROWS = 2000
ALTERING = "altering"  # the setting that says how colour images are altered at each step
BAND_LAYERS = "band_layers"  # how many layers over both bands and time come first
FOR_MEL_BANDS = {"noise": (0.5, 0.0), BAND_LAYERS: (0, 2)}  # settings that are 0 behind any other front end
WIDTH_A_PLANE = 6  # the last layer's channels, for each plane of a layer over bands and time
WAYS_TO_ALTER: dict[str, Values] = {
    "crops and flips": {"crops": 0.08, "flips": True},
    "crops": {"crops": 0.08},
    "none": {},
}


def _training(problem: Problem) -> dict[str, Any]:
    return {
        "lr": Range(0.003, 0.06, start=0.02),
        "weight_decay": Range(0.002, 0.3, start=0.03),
        "epochs": Range(20, 1500, start=1000 if problem.image_shape or problem.rows > 5000 else 200),
    }


def _pruning(problem: Problem) -> dict[str, Any]:
    return {"prune": (0.0, 0.5, 0.7, 0.85)} if min(problem.flops, problem.bytes) < math.inf else {}


def _picked(values: Values, *names: str) -> Values:
    """Returns those of the named settings that were drawn."""
    return {name: values[name] for name in names if name in values}


def _trained(
    learner: Any, values: Values, problem: Problem, row_seconds: float, batch: int = BATCH, **shape: Any
) -> Any:
    """Returns the learner with this `shape` and the drawn training settings, and as many epochs as the time allows."""
    batch = batch if problem.rows > FEW_ROWS else SMALL_BATCH
    affordable = problem.seconds / (STEP_SECONDS / batch + row_seconds) / problem.rows
    epochs = min(values["epochs"], affordable)
    training = _picked(values, "lr", "weight_decay", "prune", "dropout", "smoothing")
    steps = max(learner.max_steps, round(short(1.1 * epochs * problem.rows / batch)))
    return replace(learner, epochs=short(epochs), batch=batch, max_steps=steps, **training, **shape)


def _channels(values: Values) -> tuple[int, ...]:
    """Returns each convolution's channels. `width` is the last one's, so that one step of it is a small change."""
    return tuple(max(2, round(values["width"] / values["growth"] ** i)) for i in reversed(range(values["layers"])))


def _strides(first: int, layers: int) -> tuple[int, ...]:
    return (first,) + (2,) * (layers - 1)


def logistic(problem: Problem) -> Space:
    def build(learner: Any, values: Values, problem: Problem) -> Any:
        flops = 2 * problem.features * problem.classes
        return _trained(learner, values | {"epochs": 40}, problem, flops / DENSE_SPEED)

    settings = _training(problem) | _pruning(problem)
    promise = 0.7 if problem.signal else 0.1
    return Space(settings, build, sketched=True, weights=True, features=True, promise=promise)


def mlp(problem: Problem) -> Space:
    def build(learner: Any, values: Values, problem: Problem) -> Any:
        later_width = max(2, round(values["width"] * values["taper"]))
        hidden = (values["width"],) + (later_width,) * (values["layers"] - 1)
        sizes = problem.features, *hidden, problem.classes
        flops = sum(2 * inputs * outputs + UNIT_FLOPS * outputs for inputs, outputs in zip(sizes, sizes[1:]))
        return _trained(learner, values, problem, flops / DENSE_SPEED, hidden=hidden if len(hidden) > 1 else hidden[0])

    tight = min(problem.flops, 2 * problem.bytes) < 200 * (problem.features + problem.classes)
    settings: dict[str, Any] = {
        "width": up_to(1, 384, problem.flops / 4, problem.bytes / 2, start=128),
        "layers": (1, 2) if tight else (2, 1, 3),
        "taper": Range(0.3, 1.0, start=0.7),
    }
    if not tight:
        settings["dropout"] = (0.0, 0.1, 0.25)
    settings |= _training(problem) | _pruning(problem)
    return Space(settings, build, size="width", sketched=True, weights=True, features=True, student=True, promise=0.8)


def convnet(problem: Problem) -> Space | None:
    if problem.signal:
        return _convnet_along_time(problem, problem.signal.audio)
    if not (shape := problem.image_shape):
        return None

    def build(learner: Any, values: Values, problem: Problem) -> Any:
        channels = _channels(values)
        strides = _strides(values["stride"], values["layers"])
        side = min(values["side"], max(shape[1:]))
        planes = shape[0]
        seconds = 0.0
        for layer, (width, stride) in enumerate(zip(channels, strides)):
            side = math.ceil(side / stride)
            taps = (3 if layer else values["first"]) ** 2
            seconds += _image_seconds(side, planes, width, taps, values["depthwise"] and layer > 0)
            seconds += 2 * values["blocks"] * _image_seconds(side, width, width, 9, values["depthwise"])
            planes = width
        hidden = max(4, round(values["hidden"] * values["width"])) if values["hidden"] else ()
        network = _picked(values, "first", "side", "depthwise", "blocks", "over_image", "muon", "warps")
        network |= WAYS_TO_ALTER[values.get(ALTERING, "none")]
        network |= {"channels": channels, "strides": strides, "hidden": hidden}
        most_flops = max(learner.max_flops, short(min(problem.seconds, A_DAY) * FASTEST_SPEED))
        return _trained(learner, values, problem, seconds, IMAGE_BATCH, max_flops=most_flops, **network)

    settings: dict[str, Any] = {
        "width": up_to(2, 128, problem.bytes / 20, start=56),
        "layers": (3, 2, 4, 1),
        "growth": Range(1.2, 2.2, start=1.7),
        "stride": (2, 1),
        "first": (5, 3),
        "side": tuple(side for side in (32, 16, 8) if side == 32 or side < max(shape[1:])),
        "hidden": (0, 1, 2),
        "depthwise": (False, True),
        "blocks": (0, 1),
        "over_image": ("all", "mean"),
        "smoothing": (0.05, 0.0),
        "muon": (False, True),
    }
    if shape[0] > 1:
        settings[ALTERING] = tuple(WAYS_TO_ALTER)
    else:
        settings["warps"] = 0.0, 0.8
    return Space(
        settings | _training(problem), build, size="width", sketched=True, weights=True, student=True, promise=2
    )


def _image_seconds(side: int, planes: int, filters: int, taps: int, depthwise: bool) -> float:
    """Estimates the time that one image takes in a layer while it trains."""
    planes, filters = (math.ceil(count / LANES) * LANES if count > 3 else count for count in (planes, filters))
    products = planes * (taps + filters) if depthwise else planes * taps * filters
    units = planes + filters if depthwise else filters
    return side**2 * (2 * products / IMAGE_SPEED + units * UNIT_SECONDS)


def _convnet_along_time(problem: Problem, audio: bool) -> Space:
    def build(learner: Any, values: Values, problem: Problem) -> Any:
        inputs, length = problem.signal_shape or (problem.features, 1)
        channels = _channels(values)
        strides = _strides(max(1, round(length / values["steps"])), values["layers"])
        planes = (max(2, round(values["width"] / WIDTH_A_PLANE)),) * values.get(BAND_LAYERS, 0)
        flops = 0.0
        for layer, count in enumerate(planes):
            bands = math.ceil(inputs / (2 * count if layer else 2))
            flops += length * bands * count * (2 * 9 * (count if layer else 2) + UNIT_FLOPS)
            inputs = count * bands
        for layer, (width, stride) in enumerate(zip(channels, strides)):
            length = math.ceil(length / stride)
            taps = 3 if layer else max(values["first"], stride)
            flops += length * width * (2 * inputs * taps + UNIT_FLOPS)
            flops += 2 * values["blocks"] * length * width * (2 * width * 3 + UNIT_FLOPS)
            inputs = width
        network = _picked(values, "first", "depthwise", "over_time", "masking", "blocks", "noise", "muon")
        network |= {"channels": channels, "strides": strides, "hidden": (), "planes": planes}
        return _trained(learner, values, problem, flops / SPEED_ALONG_TIME, SMALL_BATCH, **network)

    settings: dict[str, Any] = {
        "width": Range(24, 128, start=48, least=2),
        "layers": (3, 2, 4),
        "growth": Range(1.0, 1.8, start=1.25),
        "steps": (48, 20),  # of time, about, after the first layer
        "first": (3, 5) if audio else (5, 3, 9),
        "depthwise": (False, True),
        "blocks": (0, 1),
        "over_time": ("max", "mean") if audio else ("mean", "max"),
        "smoothing": (0.1, 0.0),
    }
    settings |= _training(problem) | {"lr": Range(0.01, 0.05, start=0.02), "epochs": Range(40, 400, start=200)}
    if audio and not problem.hops:  # a detector's rows are all new ones anyway
        settings |= {"masking": (1.0, 0.5, 0.0), "width": Range(24, 128, start=72, least=2)}
        settings |= {"growth": Range(1.0, 1.8, start=1.5), "epochs": Range(100, 600, start=400)}
        settings |= FOR_MEL_BANDS | {"muon": (True, False)}
        settings |= {"lr": Range(0.005, 0.03, start=0.01), "weight_decay": Range(0.05, 0.5, start=0.3)}
    promise = 2 if audio else 0.4
    return Space(
        settings, build, size="width", sketched=True, weights=True, student=True, promise=promise, along_time=True
    )


def lenet(problem: Problem) -> Space | None:
    def build(learner: Any, values: Values, problem: Problem) -> Any:
        return _trained(learner, values, problem, 500 * problem.features / CONVOLUTION_SPEED)

    if not problem.image_shape:
        return None
    return Space(_training(problem), build, sketched=True, weights=True, student=True, promise=0.1)


def protonn(problem: Problem) -> Space:
    def build(learner: Any, values: Values, problem: Problem) -> Any:
        sizes = _picked(values, "dimensions", "prototypes")
        projecting = 2 * sizes["dimensions"] * problem.features
        flops = projecting + sizes["prototypes"] * (2 * sizes["dimensions"] + GAUSSIAN_FLOPS)
        return _trained(learner, values, problem, flops / DENSE_SPEED + 1e-6, **sizes)

    settings = {
        "prototypes": up_to(2, 256, problem.rows / 4, start=100),
        "dimensions": up_to(1, 32, problem.features, problem.flops / 4 / problem.features, start=10),
    }
    return Space(settings | _training(problem), build, size="prototypes", sketched=True, weights=True, student=True)


def reduced(problem: Problem) -> Space | None:
    """Returns a space only under a limit, and only where the whole machine is quick to train."""

    def build(learner: Any, values: Values, problem: Problem) -> Any:
        row_seconds = values["vectors"] * (2 * problem.features + GAUSSIAN_FLOPS) / DENSE_SPEED + 1e-6
        return _trained(learner, values, problem, row_seconds, vectors=values["vectors"])

    most = min(problem.flops / 2, problem.bytes) / (problem.features + problem.classes)
    if problem.signal or not 8 < most < math.inf or kernel_machine_estimate(None, problem).seconds > 3:
        return None
    settings = {"vectors": up_to(2, 200, most, start=200)} | _training(problem)
    return Space(settings, build, size="vectors", sketched=True, weights=True, promise=0.1)
