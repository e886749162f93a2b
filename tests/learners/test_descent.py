"""The quick ways of training networks, against torch's usual ones."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from ecc.learners.descent import AdamW
from ecc.learners.networks.banded import banded
from ecc.learners.networks.lenet import untrained


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(1, 20) | st.just(65)),
    border=st.sampled_from([0, -0.7]),
    rows=st.integers(1, 5),
)
def test_banded_convolutions_give_torchs_outputs_and_gradients(shape, border, rows):
    generator = torch.Generator().manual_seed(0)
    layers = untrained(shape, 3, border, generator)
    plain = nn.Sequential(*layers)
    x = torch.randn(rows, *shape, generator=generator).flatten(1)
    parameters = [p.add_(torch.randn(p.shape, generator=generator) / 9).requires_grad_() for p in plain.parameters()]
    expected, found = (
        (scores := net(x), *torch.autograd.grad(scores.square().sum(), parameters))
        for net in (plain, nn.Sequential(*banded(layers)))
    )
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-3)


def test_adamw_takes_torchs_steps_and_leaves_a_parameter_without_a_gradient_alone():
    torch.manual_seed(0)
    ours = [torch.randn(4, 3, requires_grad=True) for _ in range(2)]
    theirs = [p.detach().clone().requires_grad_() for p in ours]
    optimiser = AdamW(ours, 0.3)
    peer = torch.optim.AdamW(theirs, 0.02, (0.9, 0.99), weight_decay=0.3)
    for step in range(9):
        peer.zero_grad()
        for parameters in (ours, theirs):
            sum(p.sin().sum() for p in parameters[: 1 + step % 2]).backward()
        optimiser.step(0.02)
        peer.step()
    torch.testing.assert_close(ours, theirs)
