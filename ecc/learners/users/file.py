"""A trained network in a .tflite or an .onnx file, as a learner that learns nothing."""

import hashlib
import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ecc.convert.checking import Unconvertible
from ecc.convert.files.arranging import network_stages
from ecc.convert.files.network import Network, Scaling
from ecc.data.core import Schema
from ecc.errors import EccError, NotApplicable, listing, require
from ecc.io.files import as_path
from ecc.learners import naming
from ecc.learners.base import Context, Rows
from ecc.learners.traits import Traits
from ecc.learners.users.pixels import CLEAR_GAP, TRIED_ROWS, sampled_error
from ecc.stages import Chain, Stage
from ecc.stages.base import shape_text
from ecc.stages.integer import Quantise

SUFFIXES = ".tflite", ".onnx"
MOST_BYTES = 2**28
USUAL_RANGES = (0, 255), (0, 1), (-1, 1)  # of the pixels that networks are trained on


@dataclass(frozen=True)
class File(naming.Named):
    """The network at `path`, measured as it is. Its outputs are in the order of the data's classes.

    It gets the values that the data's files hold. With `range`, pixels are first moved onto that.
    """

    traits = Traits(raw=True)
    path: Any = None
    range: tuple[float, ...] | None = None
    digest: str | None = None  # of the file, so that a stored run is of one version of it

    def __post_init__(self) -> None:
        require(self.path, "A network from a file needs its path, as in model=file model.path=net.tflite.")
        is_range = self.range is None or (len(self.range) == 2 and self.range[0] < self.range[1])
        require(is_range, f"range={naming.text(self.range)} must be the darkest and the brightest pixel, as [0,1].")
        path = as_path(self.path)
        digest = _digest(_content(path))
        require(self.digest in (None, digest), f"{path} has changed since that run was made.")
        object.__setattr__(self, "path", str(path))
        object.__setattr__(self, "digest", digest)

    @property
    def network(self) -> Network:
        return _network(Path(self.path), self.digest)

    def label(self) -> str:
        pixels = f" range={naming.text(self.range)}" if self.range else ""
        return f"file {Path(self.path).name}{pixels}"

    def settings(self) -> dict[str, Any]:
        numbers = {"arithmetic": "int", "bits": 8} if self.network.is_integer else {}
        return super().settings() | numbers

    def fit(self, train: Rows, context: Context) -> Stage:
        self._check_data(context.schema)
        stages = self._stages(train, context, self.range)
        if context.schema.pixel_range:
            self._check_range(stages, train, context)
        return stages

    def _check_data(self, schema: Schema) -> None:
        name = Path(self.path).name
        if schema.background is not None or schema.normal is not None:
            raise NotApplicable(
                f"{name} is measured as a classifier, so data.background and data.normal cannot be set."
            )
        require(schema.pixel_range or not self.range, "A file's range is for images whose own range is known.")
        unfit = [f'"{column.name}"' for column in schema.columns if column.categories is not None or column.blanks]
        require(
            not unfit,
            f"{name} gets the table's own numbers, but there are categories or blanks in {listing(unfit)}. "
            "Encode and fill those as you did for its training.",
        )

    def _stages(self, train: Rows, context: Context, pixels: tuple[float, ...] | None) -> Chain:
        name = Path(self.path).name
        network = self.network
        places = _places(network, train.image_shape or train.signal_shape or (train.features,), name)
        scaling = _onto(pixels, context.schema)
        try:
            stages, outputs = network_stages(network, places, scaling)
            stages.map(train.x[:1].cpu())
        except Unconvertible as error:
            raise EccError(f"{name} {error}.") from None
        except (ValueError, IndexError, RuntimeError, ArithmeticError) as error:
            raise EccError(f"{name} is damaged: its layers do not fit one another. {error}") from None
        require(
            outputs == train.classes,
            f"{name} scores {outputs} classes, but the training rows have {train.classes}: {listing(context.classes)}.",
        )
        first, *later = stages.stages
        if isinstance(first, Quantise):
            first = _for_each_input(first, train, name)
        return Chain([first, *later]).to(train.x.device)

    def _check_range(self, stages: Chain, train: Rows, context: Context) -> None:
        """Warns if the network does clearly better on pixels of another usual range."""
        error = sampled_error(stages.map, train)
        if error <= CLEAR_GAP:
            return
        ranges = (pixels for pixels in USUAL_RANGES if pixels != (self.range or context.schema.file_range))
        others = {pixels: sampled_error(self._stages(train, context, pixels).map, train) for pixels in ranges}
        best = min(others, key=others.__getitem__)
        standard_error = math.sqrt(error * (1 - error) / min(len(train), TRIED_ROWS))
        if others[best] < error - 2 * standard_error - CLEAR_GAP:
            context.warn(
                f"{Path(self.path).name} has {error:.1%} error on training rows, and {others[best]:.1%} on pixels from "
                f"{best[0]} to {best[1]}. If it was trained on those, set model.range={naming.text(best)}."
            )


def _content(path: Path) -> bytes:
    """Returns the file's bytes. An ONNX model's include the weights that it keeps in files beside it."""
    require(path.suffix.lower() in SUFFIXES, f"{path} must be a {listing(SUFFIXES, 'or')} file.")
    require(path.is_file(), f"There is no file {path}.")
    require(path.stat().st_size <= MOST_BYTES, f"{path} is larger than {MOST_BYTES >> 20} MB, the most that ecc reads.")
    if path.suffix.lower() == ".tflite":
        return path.read_bytes()
    import onnx

    try:
        return onnx.load(path, format="protobuf").SerializeToString()
    except Exception as error:  # protobuf's, or onnx's own about the weights beside it
        raise EccError(f"{path.name} is damaged, or is no .onnx file: {error}") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@lru_cache(maxsize=4)
def _network(path: Path, digest: str) -> Network:
    content = _content(path)
    require(_digest(content) == digest, f"{path} changed while it was in use.")
    if path.suffix.lower() == ".tflite":
        from ecc.convert.files.from_tflite import read_tflite as read
    else:
        from ecc.convert.files.from_onnx import read_onnx as read
    try:
        return read(content)
    except EccError:
        raise
    except Unconvertible as error:
        raise EccError(f"{path.name} {error}.") from None
    except Exception as error:  # the libraries raise whatever the damage leads to
        raise EccError(f"{path.name} is damaged: {error}") from None


def _onto(pixels: tuple[float, ...] | None, schema: Schema) -> Scaling:
    """Returns what moves the rows' pixels onto this range, or with none onto the values that their files hold."""
    given = schema.pixel_range
    wanted = pixels or schema.file_range
    if given is None or wanted is None:
        return Scaling()
    gain = (wanted[1] - wanted[0]) / (given[1] - given[0])
    return Scaling(gain, wanted[0] - given[0] * gain)


def _for_each_input(quantiser: Quantise, train: Rows, name: str) -> Quantise:
    """Returns the input's levels as exports take them: for each column, or the same all over a plane or a channel."""
    each = quantiser.of_columns(torch.arange(train.features))
    planes = (train.image_shape or train.signal_shape or (train.features,))[0]
    by_plane = torch.stack([each.scale, each.offset]).view(2, planes, -1)
    require((by_plane == by_plane[..., :1]).all(), f"{name} scales each value of a channel in its own way.")
    return quantiser if train.image_shape else each


def _places(network: Network, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Returns where in a row of this shape each value of the network's input lies. Axes of one count for nothing."""
    planes_first = np.arange(math.prod(shape)).reshape(shape)
    planes_last = np.moveaxis(planes_first, 0, -1)
    layouts = [planes_last, planes_first] if network.channels_last else [planes_first, planes_last]
    wanted = tuple(side for side in network.shape if side != 1)
    for places in layouts:
        if places.squeeze().shape == wanted:
            return places.reshape(network.shape)
    is_flat = len(shape) == 1 or len(wanted) == 1
    require(
        is_flat and planes_first.size == math.prod(wanted),
        f"{name} takes an input of {shape_text(network.shape)}, but the data's is {shape_text(layouts[0].shape)}.",
    )
    return layouts[0].reshape(network.shape)
