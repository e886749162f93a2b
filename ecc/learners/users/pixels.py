"""Noticing that a model which was trained elsewhere expects another range of pixels."""

import math
from collections.abc import Callable

from torch import Tensor

from ecc.learners.base import Context, Rows

CLEAR_GAP = 0.02  # in the error
TRIED_ROWS = 500


def sampled_error(scores: Callable[[Tensor], Tensor], train: Rows) -> float:
    """Returns the error on a few hundred of the rows, evenly spaced."""
    step = math.ceil(len(train) / TRIED_ROWS)
    return float((scores(train.x[::step]).argmax(dim=1) != train.y[::step]).float().mean())


def check_pixel_range(name: str, scores: Callable[[Tensor], Tensor], train: Rows, context: Context) -> None:
    """Warns if a model that was trained elsewhere does clearly better on the pixel values that the files hold."""
    given = context.schema.pixel_range
    stored = context.schema.file_range
    if given is None or stored is None or given == stored or train.image_shape != context.schema.image_shape:
        return
    gain = (stored[1] - stored[0]) / (given[1] - given[0])
    error = sampled_error(scores, train)
    error_as_stored = sampled_error(lambda x: scores((x - given[0]) * gain + stored[0]), train)
    if error_as_stored < error - CLEAR_GAP:
        context.warn(
            f"{name} gets pixels from {given[0]:g} to {given[1]:g}, and has {error:.1%} error on training rows. On the "
            f"files' own values it has {error_as_stored:.1%}. If it was trained on those, set "
            f"data.range=[{stored[0]:g},{stored[1]:g}].",
        )
