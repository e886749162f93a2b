"""Magnitude pruning that removes real work: the weights go, and so do units that nothing reads."""

import torch

from ecc.stages import Activation, Affine, Stage
from ecc.stages.linear import affine


class Pruner:
    """Called after each step, it zeroes the smallest weights, up to `share` of all, over the middle of training.

    The cubic schedule is Zhu and Gupta's (2017).
    """

    def __init__(self, weights: list[torch.Tensor], share: float) -> None:
        self.weights, self.share = weights, share
        self.masks: list[torch.Tensor] = []
        self.level = 0

    @torch.no_grad()
    def __call__(self, done: float) -> None:
        level = min(20, int((done - 0.1) / 0.55 * 20))
        if level > self.level:
            self.level = level
            # Each weight against the larger ones of its layer (Lee et al., 2021), so that no layer is emptied.
            scores = []
            for weight in self.weights:
                squares, order = weight.flatten().square().sort(descending=True)
                larger = squares.cpu().cumsum(dim=0).to(squares.device)  # a GPU's running sums vary from run to run
                scores.append(torch.empty_like(squares).scatter_(0, order, squares / larger))
            every = torch.cat(scores).nan_to_num()
            cut = every.kthvalue(max(1, int(self.share * (1 - (1 - level / 20) ** 3) * len(every)))).values
            self.masks = [(score > cut).view_as(weight).float() for score, weight in zip(scores, self.weights)]
        for weight, mask in zip(self.weights, self.masks):
            weight.mul_(mask)


def compact(stages: list[Stage]) -> list[Stage]:
    stages = list(stages)
    for i in reversed(range(len(stages) - 2)):
        before, units, after = stages[i : i + 3]
        if isinstance(before, Affine) and isinstance(units, Activation) and isinstance(after, Affine):
            assert before.bias is not None and after.bias is not None
            kept = after.weight.any(dim=0) & before.weight.any(dim=1)
            if kept.any():
                constant = after.weight[:, ~kept] @ units(before.bias[~kept])  # from units that read nothing
                stages[i] = Affine(before.weight[kept], before.bias[kept])
                stages[i + 1] = units.replace(size=int(kept.sum()))
                stages[i + 2] = Affine(after.weight[:, kept], after.bias + constant)
    return [affine(stage.weight, stage.bias) if isinstance(stage, Affine) else stage for stage in stages]
