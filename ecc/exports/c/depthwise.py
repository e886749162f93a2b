"""C that takes each depthwise filter along a whole row, so that its weights and constants are read once."""

import torch.nn.functional as F
from torch import Tensor

from ecc.exports.c import blocks, dual
from ecc.exports.c.image_layers import ImageLayer
from ecc.exports.c.rescaling import Rescaling
from ecc.exports.c.text import block, loop, snippet, times
from ecc.exports.c.writer import Writer
from ecc.stages import Conv
from ecc.stages.integer import IntProducts

MOST_TAPS = 25
TAPS_AT_ONCE = 3  # whose inputs a Cortex-M4 has the registers for


def suits(layer: ImageLayer) -> bool:
    within_reach = layer.taps * layer.window.shape[0] <= blocks.FARTHEST_PATCH
    return isinstance(layer.window, Conv) and layer.window.is_depthwise and layer.taps <= MOST_TAPS and within_reach


def plane_by_plane(layer: ImageLayer, stage: IntProducts, c: Writer, pixel_stride: int, plane_stride: int) -> list[str]:
    """Adds the function for a row, and returns its call. The strides are those of pixels and of planes in `out`."""
    planes, _, width = layer.window.out_shape
    pairs = _two_in_a_word(layer.filters)
    table = c.table("weight", pairs)
    rescaling = Rescaling.of(c, stage.rescale)
    c.helper(snippet("dual.c", macro=c.macro))
    pixel = [
        "int32_t sum = 0;",
        *_products([tap * planes for tap in range(layer.taps)]),
        block("", rescaling.stored_after_loading("sum", "0")),
        f"in += {layer.patch_distance};",
        f"out += {pixel_stride};",
    ]
    plane = loop(
        "j",
        planes,
        "const uint8_t *in = band + j;",
        f"{layer.out.kind} *out = pixels + {times('j', plane_stride)};",
        *(f"const int32_t w{pair} = ROM({table}[j * {pairs.shape[1]} + {pair}]);" for pair in range(pairs.shape[1])),
        *rescaling.loaded("j"),
        loop("x", width, *pixel),
    )
    signature = f"APART void {{}}(const uint8_t *RESTRICT band, {layer.out.kind} *RESTRICT pixels)"
    name = c.function("depthwise", "Each plane's filter on all of a row's patches.", signature, plane)
    return [f"{name}(band, out);"]


def _two_in_a_word(filters: Tensor) -> Tensor:
    """Packs each two weights as the signed halves of 32 bits, the first in the lower half."""
    weights = F.pad(filters.long(), (0, filters.shape[1] % 2))
    return weights[:, 1::2] * 2**16 + weights[:, 0::2] % 2**16


def _products(offsets: list[int]) -> list[str]:
    """Returns statements that add to `sum` each tap's product with the input at its offset."""
    weights = (f"(w{tap // 2} >> 16)" if tap % 2 else f"(int32_t)(int16_t)w{tap // 2}" for tap in range(len(offsets)))
    plain = [f"sum += {weight} * in[{offset}];" for weight, offset in zip(weights, offsets)]
    firsts = range(0, len(offsets), TAPS_AT_ONCE)
    by_halves = [dual.taps(first, offsets[first : first + TAPS_AT_ONCE]) for first in firsts]
    return ["#ifdef DUAL_BLOCKS", *by_halves, "#else", *plain, "#endif"]
