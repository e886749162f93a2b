"""The layers of torch.nn, counted while they run, against counts made by hand."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ecc.cost import Ops, dispatch


def flops(layer, *shape, inputs=1):
    layer = layer.eval() if isinstance(layer, nn.Module) else layer
    ops, unknown = dispatch.count(lambda x: layer(*[x] * inputs), torch.ones(shape))
    assert unknown == set()
    return ops.flops


def linear(inputs, outputs):
    return outputs * (2 * inputs + 1)


def normalised(values, groups, affine=True):
    """A value is summed, centred, squared, summed and scaled. A group takes two divisions, eps and a root."""
    return values * (5 + 2 * affine) + groups * (3 + 2.5)


def attention(steps, width, heads, scalings):
    """Four projections, the scaling of the queries (and keys), two products, and a softmax at 6.5 a score."""
    return steps * (4 * linear(width, width) + scalings * width + 4 * steps * width + 6.5 * heads * steps)


# A unit adds two halves of four gates, calls five functions, multiplies three times and adds once.
LSTM_STEP = linear(8, 64) + linear(16, 64) + 16 * (4 + 5 * 2.5 + 3 + 1)
GRU_STEP = linear(8, 48) + linear(16, 48) + 16 * (3 + 3 * 2.5 + 2 + 2)
FEED_FORWARD = 5 * (linear(8, 16) + 16 + linear(16, 8))
ADD_AND_NORMALISE = 40 + normalised(40, 5)
ENCODER = attention(5, 8, 2, scalings=2) + FEED_FORWARD + 2 * ADD_AND_NORMALISE

LSTM = nn.LSTM(8, 16, batch_first=True)

BY_HAND = [
    (LSTM, (1, 8, 8), 8 * LSTM_STEP),
    (nn.LSTM(8, 16, bidirectional=True), (8, 1, 8), 16 * LSTM_STEP),
    (lambda x: LSTM(nn.utils.rnn.pack_sequence([x])), (8, 8), 8 * LSTM_STEP),
    (nn.LSTMCell(8, 16), (1, 8), LSTM_STEP),
    (nn.GRU(8, 16), (8, 1, 8), 8 * GRU_STEP),
    (nn.GRUCell(8, 16), (1, 8), GRU_STEP),
    (nn.RNN(8, 8, num_layers=2), (3, 1, 8), 6 * (2 * linear(8, 8) + 8 * 3.5)),
    (nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), (1, 5, 8), ENCODER),
    (nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 3), (1, 5, 8), 3 * ENCODER),
    (nn.Conv1d(2, 3, 4), (1, 2, 10), 21 * (2 * 8 + 1)),
    (nn.Conv2d(4, 4, 3, groups=4, bias=False), (1, 4, 5, 5), 36 * 2 * 9),
    (nn.Conv3d(2, 3, 2), (1, 2, 3, 3, 3), 24 * (2 * 16 + 1)),
    (nn.ConvTranspose1d(2, 3, 4, stride=2), (1, 2, 5), 10 * 2 * 12 + 3 * 12),
    (nn.ConvTranspose2d(4, 6, 2, stride=2, groups=2), (1, 4, 3, 3), 36 * 2 * 12 + 6 * 36),
    (nn.BatchNorm1d(2), (1, 2, 6), 24),
    (nn.BatchNorm3d(2), (1, 2, 2, 2, 2), 32),
    (nn.BatchNorm1d(2, track_running_stats=False), (1, 2, 6), normalised(12, 2)),
    (nn.InstanceNorm2d(2), (1, 2, 3, 3), normalised(18, 2, affine=False)),
    (nn.LayerNorm(6), (1, 4, 6), normalised(24, 4)),
    (nn.GroupNorm(2, 4), (1, 4, 6), normalised(24, 2)),
    (nn.RMSNorm(6), (1, 4, 6), 24 * 4 + 4 * (2 + 2.5)),
    (nn.LocalResponseNorm(3), (1, 4, 2, 2), 16 * (1 + 3 + 2 + 2.5 + 1)),
    (F.normalize, (1, 6), 12 + 2.5 + 1 + 6),
    (nn.MaxPool1d(3), (1, 2, 9), 6 * 2),
    (nn.AvgPool1d(3), (1, 2, 9), 6 * 3),
    (nn.LPPool1d(2, 3), (1, 2, 9), 18 + 6 * (3 + 4 + 2 + 2.5)),
    (nn.MaxPool2d((2, 3)), (1, 1, 4, 6), 4 * 5),
    (nn.MaxPool3d(2), (1, 1, 4, 4, 4), 8 * 7),
    (lambda x: F.avg_pool3d(x, [2]), (1, 1, 4, 4, 4), 8 * 8),
    (nn.AvgPool3d((1, 2, 3)), (1, 1, 2, 2, 3), 2 * 6),
    (nn.AdaptiveAvgPool1d(3), (1, 2, 5), 2 * (2 + 3 + 2)),
    (nn.AdaptiveMaxPool1d(1), (1, 2, 5), 2 * 4),
    (nn.AdaptiveAvgPool2d(1), (1, 2, 3, 3), 2 * 10),
    (nn.AdaptiveMaxPool2d((3, 2)), (1, 1, 5, 4), 7 * 4 - 6),
    (nn.AdaptiveAvgPool3d(2), (1, 1, 4, 4, 4), 8 * 8),
    (nn.Upsample(scale_factor=2), (1, 1, 3, 3), 0),
    (nn.Upsample(scale_factor=2, mode="linear"), (1, 1, 3), 6 * 4),
    (nn.Upsample(scale_factor=2, mode="bilinear"), (1, 1, 3, 3), 36 * 8),
    (nn.Upsample(scale_factor=2, mode="bicubic"), (1, 1, 3, 3), 36 * 32),
    (nn.Upsample(scale_factor=2, mode="trilinear"), (1, 1, 1, 1, 1), 8 * 16),
    (nn.Sequential(nn.ReflectionPad2d(1), nn.CircularPad2d(1), nn.PixelShuffle(2), nn.Unfold(2)), (1, 4, 3, 3), 0),
    (nn.Fold(3, 2), (1, 4, 4), 16),
    (nn.GLU(), (1, 6), 3 * 3.5),
    (lambda x: F.embedding(x.long(), torch.ones(5, 4)), (1, 3), 0),
    (lambda x: F.embedding_bag(x.long(), torch.ones(5, 4), mode="mean"), (1, 3), 12 + 4),
    (lambda x: F.embedding_bag(x.long(), torch.ones(5, 4), mode="sum"), (1, 3), 12),
    (lambda x: x.std(dim=1), (1, 6), 6 * 4 + 2 + 2.5),
    (lambda x: x.clamp(0, 1).clamp(min=0), (1, 6), 18),
    (lambda x: torch.add(x, x, alpha=3), (1, 6), 12),
    (lambda x: torch.cdist(x, torch.ones(5, 6)), (1, 6), 5 * (3 * 6 + 2.5)),
]

ACTIVATIONS = {
    1: [nn.ReLU(), nn.Threshold(0, 0)],
    2: [nn.ReLU6(), nn.Hardtanh(), nn.Hardshrink(), nn.LeakyReLU(), nn.PReLU(), nn.RReLU()],
    2.5: [nn.Tanh(), nn.Sigmoid(), nn.GELU()],
    3: [nn.Softsign(), nn.Softshrink()],
    3.5: [nn.SiLU(), nn.Tanhshrink()],
    4: [nn.Hardsigmoid()],
    4.5: [nn.ELU(), nn.CELU()],
    5: [nn.Hardswish()],
    5.5: [nn.SELU()],
    6: [nn.Softplus(), nn.LogSigmoid()],
    6.5: [nn.Softmax(1), nn.LogSoftmax(1)],
    9.5: [nn.Mish()],
}


@pytest.mark.parametrize(("layer", "shape", "by_hand"), BY_HAND, ids=[type(case[0]).__name__ for case in BY_HAND])
def test_a_layer_costs_its_hand_count(layer, shape, by_hand):
    assert flops(layer, *shape) == by_hand


def test_an_activation_costs_its_price_for_each_value():
    for price, layers in ACTIVATIONS.items():
        assert [flops(layer, 1, 6) for layer in layers] == [6 * price] * len(layers)


def test_layers_of_several_inputs_cost_their_hand_counts():
    mean_of_heads = 25 * 3
    assert flops(nn.MultiheadAttention(8, 2, batch_first=True), 1, 5, 8, inputs=3) == (
        attention(5, 8, 2, scalings=1) + mean_of_heads
    )
    assert flops(nn.TransformerDecoderLayer(8, 2, 16), 5, 1, 8, inputs=2) == (
        ENCODER + attention(5, 8, 2, scalings=2) + ADD_AND_NORMALISE
    )
    assert flops(nn.Bilinear(3, 3, 5), 1, 3, inputs=2) == 5 * (2 * 9 + 2 * 3 + 1)
    assert flops(nn.PairwiseDistance(), 1, 3, inputs=2) == 3 * 4 + 2.5


@given(
    dimensions=st.integers(1, 3),
    transposed=st.booleans(),
    **dict.fromkeys(["groups", "size", "stride", "dilation"], st.integers(1, 2)),
)
def test_a_convolution_costs_what_torchs_own_counter_says(dimensions, transposed, groups, size, stride, dilation):
    kind = getattr(nn, f"Conv{'Transpose' * transposed}{dimensions}d")
    layer, shape = kind(4, 6, size, stride, groups=groups, dilation=dilation, bias=False), (1, 4, *[5] * dimensions)
    with FlopCounterMode(display=False) as theirs:
        layer(torch.ones(shape))
    assert flops(layer, *shape) == theirs.get_total_flops()


@pytest.mark.parametrize(
    ("work", "unknown"),
    [
        (lambda x: torch.from_numpy(x.numpy() @ x.numpy().T), "work outside torch"),
        (lambda x: torch.tensor([[sum(x[0].tolist())]]), "work outside torch"),
        (lambda x: x.to(torch.complex64) * 2, "mul on complex or sparse values"),
    ],
)
def test_work_that_the_rules_cannot_price_is_unknown(work, unknown):
    assert dispatch.count(work, torch.ones(1, 4)) == (Ops(), {unknown})


def test_counting_leaves_torchs_settings_as_they_were():
    with pytest.raises(ZeroDivisionError):
        dispatch.count(lambda x: 1 / 0, torch.ones(1))
    assert torch.backends.mkldnn.enabled and torch.backends.mha.get_fastpath_enabled()
