"""The stage that moves rows near the origin, where float32 keeps their distances."""

import math

from torch import Tensor

from ecc.stages.elementwise import Scale

SAMPLED_ROWS = 255  # the centre need only be roughly right


def centring(x: Tensor) -> Scale:
    """Returns a shift by the columns' medians. Those are values of the data, so whole numbers stay whole."""
    step = math.ceil(len(x) / SAMPLED_ROWS)
    return Scale(shift=-x[::step].median(dim=0).values)
