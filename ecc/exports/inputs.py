"""What an exported model takes as its input, in words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ecc.data.core import Column, Signal
from ecc.runs.classifier import Model
from ecc.stages.integer.ends import EVEN


def describe_input(model: Model) -> list[str]:
    if model.signal:
        return _describe_window(model.signal)
    if model.schema.image_shape:
        return _describe_image(model.schema.image_shape, model.schema.pixel_range)
    return _describe_columns(model)


def _describe_image(shape: Sequence[int], pixel_range: Sequence[float] | None) -> list[str]:
    planes, height, width = shape
    span = "as in the training arrays" if pixel_range is None else "from {:g} to {:g}".format(*pixel_range)
    colours = " (red, green, blue)" if planes == 3 else ""
    return [
        f"{math.prod(shape)} pixels, {span}: {planes} plane(s){colours} of {height} rows of {width},",
        "plane by plane, and in each row by row from the top left. No pixel may be blank.",
    ]


def _describe_columns(model: Model) -> list[str]:
    lines = [
        "Raw values in this order; filling, encoding and scaling are built in.",
        "Pass NAN for a blank number, and -1 for a category that is not listed.",
    ]
    for place, column in enumerate(model.schema.columns):
        if column.categories is None:
            lines.append(f'  [{place}] "{column.name}": {_meaning(column)}; {_blank(model, place)}')
            continue
        lines.append(f'  [{place}] "{column.name}": a category, as its code')
        for code, name in enumerate(column.categories):
            lines.append(f'        {code} = "{name}"' if name else f'        {code} = "" (blank)')
    return lines


def _describe_window(signal: Signal) -> list[str]:
    if signal.audio:
        return [
            f"{signal.window:,} samples of one channel at {signal.rate:,g} Hz, from -1 to 1.",
            "In training, a shorter sound lay in the middle of the window, with silence on either side.",
        ]
    spacing = ""
    if signal.rate:
        spacing = f" at {signal.rate:,g} Hz"
    elif signal.interval:
        spacing = f', {signal.interval:g} apart in "{signal.time}"'
    return [
        f"{signal.window:,} readings{spacing}, oldest first: "
        "all of one channel, then all of the next. None may be blank.",
        *(f'  channel {place}: "{channel.name}"' for place, channel in enumerate(signal.channels)),
    ]


def describe_integer_input(model: Model, blank: str) -> list[str]:
    """Says how each raw value becomes an integer. `blank` is the name of the integer that stands for a blank."""
    quantiser = model.quantiser
    assert quantiser
    scales = quantiser.scale.tolist()
    offsets = quantiser.offset.tolist()
    integers = "bytes" if quantiser.low == 0 else "16-bit integers"
    if shape := model.schema.image_shape:
        if len(scales) == 1:
            return [f"The same pixels as bytes: {_level('pixel', scales[0], offsets[0])}."]
        by_plane = enumerate(zip(scales[:: shape[1] * shape[2]], offsets[:: shape[1] * shape[2]]))
        return ["The same pixels as bytes.", *(f"  Plane {i}: {_level('pixel', *levels)}" for i, levels in by_plane)]
    if signal := model.signal:
        levels = zip(signal.channels, scales[:: signal.window], offsets[:: signal.window])
        return [
            f"The same readings as {integers}.",
            *(f'  "{channel.name}": {_level("value", step, offset)}' for channel, step, offset in levels),
        ]
    lines = [f"The same columns as {integers}, with categories as their codes."]
    filled = model.integer_input(np.full((1, len(scales)), np.nan, dtype=np.float32))[0]
    for place, column in enumerate(model.schema.columns):
        if column.categories is not None:
            continue
        if quantiser.bits is not None and (bits := int(quantiser.bits[place])) < EVEN:
            level = _growing_level(scales[place], offsets[place], bits)
        else:
            level = _level("value", scales[place], offsets[place])
        for_blank = blank if column.blanks else filled[place]
        lines.append(f'  [{place}] "{column.name}": {level}; for a blank, pass {for_blank}')
    return lines


def _level(name: str, scale: float, offset: float) -> str:
    if (scale, offset) == (1, 0):
        return f"the {name} itself"
    return f"{_steps(name, scale, offset)}, rounded"


def _growing_level(scale: float, offset: float, bits: int) -> str:
    return (
        f"halve the size of {_steps('value', scale, offset)} until it is below {2 ** (bits + 1)}, "
        f"add {2**bits} for each halving, round, and keep the sign"
    )


def _steps(name: str, scale: float, offset: float) -> str:
    moved = f"({name} {'-' if offset > 0 else '+'} {_shortest(abs(offset))})" if offset else name
    return f"{moved} / {_shortest(scale)}"


def _shortest(value: float) -> str:
    """Returns the fewest digits that read back as the same float32."""
    spell = np.format_float_positional if 1e-9 < value < 1e12 else np.format_float_scientific
    return spell(np.float32(value), trim="-")


def column_metadata(model: Model) -> list[dict[str, Any]]:
    """Describes each column for programs, in JSON values."""
    fields = "name", "kind", "categories", "unit", "epoch", "decimal", "dayfirst"
    descriptions = []
    for place, (column, fill) in enumerate(zip(model.schema.columns, model.fills)):
        description = {field: getattr(column, field) for field in fields}
        description["fill"] = None if column.categories or np.isnan(fill) else float(fill)
        description["blank_is_feature"] = place in model.flagged
        descriptions.append(description)
    return descriptions


def _meaning(column: Column) -> str:
    if column.kind == "date":
        order = {True: " (training wrote the day first)", False: " (training wrote the month first)", None: ""}
        return f"a date, as days since {column.epoch} 00:00, in UTC if it has a time zone{order[column.dayfirst]}"
    if column.kind == "boolean":
        return "0 for false or 1 for true"
    meaning = "a number"
    if column.unit == "%":
        meaning += ", as a fraction: 45% is 0.45"
    elif column.unit:
        meaning += f", in {column.unit}"
    if column.decimal == ",":
        meaning += " (training wrote it with a decimal comma)"
    return meaning


def _blank(model: Model, place: int) -> str:
    """Says what becomes of a blank in this column."""
    fill = model.fills[place]
    if np.isnan(fill):
        return "a blank goes to the model as it is"
    flag = ", and is a feature too, so do not fill it yourself" if place in model.flagged else ""
    return f"a blank counts as {np.format_float_positional(fill, trim='-')}{flag}"
