import pytest
import torch
from torch import nn

from ecc import stages
from ecc.cost import Ops, dispatch, paper
from ecc.cost.audit import Uncounted, trace


def test_the_printed_formulas_at_the_papers_size():
    assert paper.linear(256, 10) == 5140
    assert paper.quadratic(256, 10) == 2_641_950
    assert paper.network(63_660, 1000) == 130_820
    assert paper.neighbours(256, 10_000, 4) == 7_700_000
    assert paper.kernel_machine(256, 10, unique=100, summed=250) == 20 + 500 + 140_800


def test_a_function_call_costs_two_and_a_half():
    assert Ops(mul=1, add=2, cmp=3, fn=2).flops == 11


@pytest.mark.parametrize(
    ("stage", "inputs", "by_hand"),
    [
        (stages.Affine(torch.ones(3, 4), torch.ones(3)), 4, Ops(mul=12, add=15)),
        (
            stages.SparseAffine.of(torch.tensor([[1.0, 0, 0, 2], [0, 0, 0, 0], [0, 3, 0, 0]]), torch.ones(3)),
            4,
            Ops(mul=3, add=6),
        ),
        (stages.Conv(torch.ones(2, 1, 3, 3), torch.ones(2, 1, 1), (1, 4, 4), 2, 1), 16, Ops(mul=72, add=80)),
        (stages.Pool((1, 4, 5), 2), 20, Ops(mul=4, add=12)),
        (stages.Pool((1, 4, 4), 2, "max"), 16, Ops(cmp=12)),
        (stages.Activation("relu", 5), 5, Ops(cmp=5)),
        (stages.Activation("step", 5), 5, Ops(cmp=5)),
        (stages.Activation("pow", 5, 7), 5, Ops(fn=5)),
        (stages.Maxima(2, 3), 6, Ops(cmp=6)),
        (stages.Sum([stages.Select(torch.tensor([0, 1]))] * 2, torch.ones(2), 2), 3, Ops(mul=4, add=4)),
    ],
    ids=lambda value: value.describe() if isinstance(value, stages.Stage) else "",
)
def test_formula_and_trace_both_equal_a_hand_count(stage, inputs, by_hand):
    assert stage.ops() == by_hand
    assert trace(nn.Sequential(stage), torch.ones(1, inputs))[0].ops == by_hand


def test_an_operator_without_a_rule_is_an_error_and_never_zero():
    class Sorts(nn.Module):
        def forward(self, x):
            return x.sort().values

    with pytest.raises(Uncounted, match="sort"):
        trace(nn.Sequential(Sorts()), torch.ones(1, 4))
    assert dispatch.count(Sorts(), torch.ones(1, 4))[1] == {"sort"}


def test_the_dispatch_counter_sees_work_that_only_feeds_a_branch():
    class Branches(nn.Module):
        def forward(self, x):
            return x * 2 if x.sum() > 0 else x

    assert dispatch.count(Branches(), torch.ones(1, 4)) == (Ops(mul=4, add=4, cmp=1), set())
    assert dispatch.count(Branches(), -torch.ones(1, 4)) == (Ops(add=4, cmp=1), set())


def test_the_multiply_adds_are_those_of_stock_fvcore():
    from fvcore.nn import FlopCountAnalysis

    convolution = stages.Conv(torch.ones(2, 1, 3, 3), None, (1, 4, 4))
    model, row = nn.Sequential(convolution, stages.Affine(torch.ones(3, 8))), torch.ones(1, 16)
    assert sum(count.macs for count in trace(model, row)) == FlopCountAnalysis(model, row).total() == 8 * 9 + 24
