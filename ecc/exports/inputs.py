"""What an exported model takes as its input, in words."""

import math

from ecc.runs.classifier import Model


def describe_input(model: Model) -> list[str]:
    schema = model.schema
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
            lines.append(f'  [{i}] "{column.name}": a number; a blank counts as {column.typical:g}')
        else:
            lines.append(f'  [{i}] "{column.name}": a category, as its code')
            lines += [
                f'        {code} = "{name}"{"" if name else " (blank)"}' for code, name in enumerate(column.categories)
            ]
    return lines
