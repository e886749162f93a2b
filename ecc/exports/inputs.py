"""What an exported model takes as its input, in words."""

import math
from typing import Any

import numpy as np

from ecc.data.core import Column, Signal
from ecc.runs.classifier import Model
from ecc.stages.integer.ends import EVEN


def describe_input(model: Model) -> list[str]:
    schema = model.schema
    if model.signal:
        return _describe_window(model.signal)
    if schema.image_shape:
        planes, height, width = schema.image_shape
        span = (
            "as in the training arrays"
            if schema.pixel_range is None
            else "from {:g} to {:g}".format(*schema.pixel_range)
        )
        colours = " (red, green, blue)" * (planes == 3)
        return [
            f"{math.prod(schema.image_shape)} pixels, {span}: {planes} plane(s){colours} of {height} rows of {width},",
            "plane by plane, and in each row by row from the top left. No pixel may be blank.",
        ]
    lines = [
        "Raw values in this order; filling, encoding and scaling are built in.",
        "Pass NAN for a blank number, and -1 for a category that is not listed.",
    ]
    for i, column in enumerate(schema.columns):
        if column.categories is None:
            lines.append(f'  [{i}] "{column.name}": {_meaning(column)}; {_blank(model, i)}')
        else:
            lines.append(f'  [{i}] "{column.name}": a category, as its code')
            lines += [
                f'        {code} = "{name}"{"" if name else " (blank)"}' for code, name in enumerate(column.categories)
            ]
    return lines


def _describe_window(signal: Signal) -> list[str]:
    if signal.audio:
        return [
            f"{signal.window:,} samples of one channel at {signal.rate:,g} Hz, from -1 to 1.",
            "In training, a shorter sound lay in the middle of the window, with silence on either side.",
        ]
    spacing = f', {signal.interval:g} apart in "{signal.time}"' if signal.interval else ""
    return [
        f"{signal.window:,} readings{f' at {signal.rate:,g} Hz' if signal.rate else spacing}, oldest first: "
        "all of one channel, then all of the next. None may be blank.",
        *(f'  channel {i}: "{channel.name}"' for i, channel in enumerate(signal.channels)),
    ]


def describe_integer_input(model: Model, blank: str) -> list[str]:
    """`blank` is the name of the value that stands for one."""
    assert model.quantiser
    scales, offsets = (values.tolist() for values in (model.quantiser.scale, model.quantiser.offset))
    if model.schema.image_shape:
        return [f"The same pixels as bytes: {_level('pixel', scales[0], offsets[0])}."]
    if signal := model.signal:
        levels = zip(signal.channels, signal.steps, signal.offsets)
        return [
            "The same readings as 16-bit integers.",
            *(f'  "{channel.name}": {_level("value", step, offset)}' for channel, step, offset in levels),
        ]
    lines = ["The same columns as 16-bit integers, with categories as their codes."]
    usual = model.integer_input(np.full((1, len(scales)), np.nan, dtype=np.float32))[0]
    for i, column in enumerate(model.schema.columns):
        if column.categories is None:
            level = _level("value", scales[i], offsets[i])
            if model.quantiser.bits is not None and (bits := int(model.quantiser.bits[i])) < EVEN:
                level = _growing_level(scales[i], offsets[i], bits)
            lines.append(f'  [{i}] "{column.name}": {level}; for a blank, pass {blank if column.blanks else usual[i]}')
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
    """Gives the fewest digits that read back as the same float32."""
    spell = np.format_float_positional if 1e-9 < value < 1e12 else np.format_float_scientific
    return spell(np.float32(value), trim="-")


def column_metadata(model: Model) -> list[dict[str, Any]]:
    """The same for programs, as JSON values."""
    fields = "name", "kind", "categories", "unit", "epoch", "decimal", "dayfirst"
    return [
        {field: getattr(column, field) for field in fields}
        | {"fill": None if column.categories or np.isnan(fill) else float(fill), "blank_is_feature": i in model.flagged}
        for i, (column, fill) in enumerate(zip(model.schema.columns, model.fills))
    ]


def _meaning(column: Column) -> str:
    if column.kind == "date":
        order = {True: " (training wrote the day first)", False: " (training wrote the month first)", None: ""}
        return f"a date, as days since {column.epoch} 00:00, in UTC if it has a time zone{order[column.dayfirst]}"
    if column.kind == "boolean":
        return "0 for false or 1 for true"
    unit = ", as a fraction: 45% is 0.45" if column.unit == "%" else f", in {column.unit}" if column.unit else ""
    return f"a number{unit}{' (training wrote it with a decimal comma)' * (column.decimal == ',')}"


def _blank(model: Model, i: int) -> str:
    if np.isnan(fill := model.fills[i]):
        return "a blank goes to the model as it is"
    flag = ", and is a feature too, so do not fill it yourself" * (i in model.flagged)
    return f"a blank counts as {np.format_float_positional(fill, trim='-')}{flag}"
