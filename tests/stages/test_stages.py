import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from ecc import stages
from ecc.stages import saving
from ecc.stages.fold import fold
from ecc.stages.nodes import Nodes
from ecc.stages.quantise import quantise
from ecc.stages.search import distance_products


@given(
    seed=st.integers(0, 999),
    kinds=st.lists(st.sampled_from("affine sparse gain shift select tanh".split()), min_size=1, max_size=6),
)
def test_folding_keeps_the_function_and_never_adds_work(seed, kinds):
    torch.manual_seed(seed)
    x, parts, size = torch.randn(8, 6), [], 6
    for kind in kinds:
        out = int(torch.randint(1, 9, ())) if kind in ("affine", "sparse", "select") else size
        weight = torch.randn(out, size)
        options = {
            "affine": stages.Affine(weight, torch.randn(out) if seed % 2 else None),
            "sparse": stages.SparseAffine.of(weight.relu(), torch.randn(out)),
            "gain": stages.Scale(gain=torch.randn(size)),
            "shift": stages.Scale(shift=torch.randn(size)),
            "select": stages.Select(torch.randint(size, (out,))),
            "tanh": stages.Activation("tanh", size),
        }
        parts.append(options[kind])
        size = out
    chain = stages.Chain(parts)
    torch.testing.assert_close(fold(chain)(x), chain(x), atol=1e-3, rtol=1e-4)
    assert fold(chain).ops().flops <= chain.ops().flops


@given(seed=st.integers(0, 999), offset=st.sampled_from([0, 3, 1e6, -1.7e9]), pinned=st.booleans())
def test_a_folded_threshold_sends_every_float_the_way_the_scaled_one_does(seed, offset, pinned):
    torch.manual_seed(seed)
    gain, mean, splits = torch.rand(50) * 10 ** torch.randint(-3, 3, (50,)).float(), torch.randn(50) + offset, 50
    scalers = (
        [stages.Scale(shift=-mean, pinned=True), stages.Scale(gain)] if pinned else [stages.Scale(gain, -mean * gain)]
    )
    stumps = Nodes(
        torch.arange(splits), torch.randn(splits).round(), torch.tensor([[-1, -2]] * splits), torch.arange(splits)
    )
    trees = stages.Trees(stumps, torch.tensor([[0.0], [1.0]]), torch.arange(splits), torch.zeros(splits))
    chain = stages.Chain([*scalers, trees])
    [folded] = fold(chain).stages
    last_left = folded.nodes.threshold[None]
    assert not chain(last_left).any()
    assert chain(torch.nextafter(last_left, torch.tensor(torch.inf))).all()


def test_a_scaler_with_a_large_offset_is_not_folded_into_sums_that_cancel():
    torch.manual_seed(0)
    x, gain, weight = 1e6 + torch.randn(100, 4), torch.rand(4) + 0.5, torch.randn(3, 4)
    shift = -1e6 * gain
    folded = fold(stages.Chain([stages.Scale(gain, shift), stages.Affine(weight, torch.zeros(3))]))
    exact = (x.double() * gain.double() + shift.double()) @ weight.double().T
    np.testing.assert_allclose(folded(x), exact, atol=1e-5)


def test_a_scaler_a_projection_and_a_classifier_become_one_matrix():
    chain = [
        stages.Scale(torch.rand(20), torch.rand(20)),
        stages.Affine(torch.rand(8, 20)),
        stages.Affine(torch.rand(3, 8), torch.rand(3)),
    ]
    assert [stage.describe() for stage in fold(stages.Chain(chain)).stages] == ["Affine 20→3"]


def test_a_convolution_that_reads_some_planes_equals_the_grouped_one():
    planes = torch.tensor([[0, 2], [1, 2], [3, 0]])
    conv, x = stages.Conv(torch.randn(3, 2, 3, 3), None, (4, 5, 5), 2, 1, -1.0, planes), torch.randn(2, 4, 5, 5)
    padded = torch.nn.functional.pad(x, [1] * 4, value=-1)[:, planes.flatten()]
    torch.testing.assert_close(conv(x), torch.nn.functional.conv2d(padded, conv.weight, stride=2, groups=3))


@given(seed=st.integers(0, 999), size=st.floats(1e-3, 1e4))
def test_a_gaussian_of_equal_rows_is_one_and_never_more(seed, size):
    torch.manual_seed(seed)
    x = torch.randn(20, 200) * size
    values = stages.Chain([stages.Distances(distance_products(x)), stages.Activation("exp", 20, -0.5)])(x)
    assert (values.diagonal() == 1).all()
    assert values.max() == 1


def test_indices_count_and_are_saved_at_their_narrowest(tmp_path):
    sizes = [stages.Select(torch.tensor([0, top])).n_bytes() for top in (255, 256, 65_535, 65_536)]
    assert sizes == [2, 4, 4, 8]
    (tmp_path / "model").write_bytes(saving.to_bytes(stages.Select(torch.tensor([0, 65_535]))))
    assert saving.read(tmp_path / "model", saving.defined_stages()).columns.tolist() == [0, 65_535]


def test_eight_bits_survive_columns_in_very_different_units():
    torch.manual_seed(0)
    units = torch.logspace(-3, 4, 40)
    x, layer = (torch.randn(500, 40) + 5) * units, stages.Affine(torch.randn(30, 40) / units, torch.zeros(30))
    small = quantise(layer, x)
    assert small.n_bytes() < 0.35 * layer.n_bytes()
    assert (small(x) - layer(x)).std() < 0.02 * layer(x).std(dim=0).mean()


def test_blocks_give_what_one_pass_gives():
    layer, x = stages.Affine(torch.randn(5000, 3)), torch.randn(2000, 3)
    np.testing.assert_allclose(layer.map(x), x @ layer.weight.T, atol=1e-5)
