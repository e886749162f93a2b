import torch
from hypothesis import given
from hypothesis import strategies as st

import ecc
from ecc.learners import ConvNet
from ecc.learners.optimisers import orthogonalised


@given(rows=st.integers(1, 12), columns=st.integers(1, 12), seed=st.integers(0, 99))
def test_an_orthogonalised_matrix_keeps_its_singular_vectors_and_has_singular_values_near_one(rows, columns, seed):
    generator = torch.Generator().manual_seed(seed)
    left, _, right = torch.linalg.svd(torch.randn(rows, columns, generator=generator), full_matrices=False)
    values = 1 + 9 * torch.rand(len(right), generator=generator)
    in_their_basis = left.T @ orthogonalised(left * values @ right) @ right.T
    torch.testing.assert_close(in_their_basis, in_their_basis.diag().diag(), atol=1e-3, rtol=0)
    assert ((in_their_basis.diag() > 0.6) & (in_their_basis.diag() < 1.3)).all()


def test_no_gradient_gives_no_step():
    assert not orthogonalised(torch.zeros(3, 5)).any()


def test_a_convnet_learns_the_digits_by_muon(digits, tmp_path):
    by_muon, by_adam = (ecc.run(ConvNet(epochs=1, muon=muon), digits, store=tmp_path) for muon in (True, False))
    assert by_muon.error_test < 0.05
    assert by_muon.loss_val != by_adam.loss_val
