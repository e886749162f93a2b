"""Magnitude pruning that removes real work: the weights go, and so do units that nothing reads."""

import torch

from ecc.stages import Activation, Affine, Stage
from ecc.stages.linear import affine

START = 0.1  # the share of training that passes before pruning begins
DURATION = 0.55  # and the share that pruning takes
LEVELS = 20  # the number of times that more weights go


class Pruner:
    """Called after each step, it zeroes the smallest weights, up to `share` of all, over the middle of training.

    The cubic schedule is Zhu and Gupta's (2017).
    """

    def __init__(self, weights: list[torch.Tensor], share: float) -> None:
        self.weights = weights
        self.share = share
        self.masks: list[torch.Tensor] = []
        self.level = 0

    @torch.no_grad()
    def __call__(self, done: float) -> None:
        level = min(LEVELS, int((done - START) / DURATION * LEVELS))
        if level > self.level:
            self.level = level
            self.masks = self._masks(self.share * (1 - (1 - level / LEVELS) ** 3))
        for weight, mask in zip(self.weights, self.masks):
            weight.mul_(mask)

    def _masks(self, share: float) -> list[torch.Tensor]:
        """Returns a mask for each matrix. Together they zero this share of all the weights."""
        # Each weight is set against the larger ones of its layer (Lee et al., 2021), so that no layer is emptied.
        scores = []
        for weight in self.weights:
            squares, order = weight.flatten().square().sort(descending=True)
            larger = squares.cpu().cumsum(dim=0).to(squares.device)  # a GPU's running sums vary from run to run
            scores.append(torch.empty_like(squares).scatter_(0, order, squares / larger))
        all_scores = torch.cat(scores).nan_to_num()
        cut = all_scores.kthvalue(max(1, int(share * len(all_scores)))).values
        return [(score > cut).view_as(weight).float() for score, weight in zip(scores, self.weights)]


def compact(stages: list[Stage]) -> list[Stage]:
    """Removes the units that read nothing or that nothing reads, and makes a matrix sparse where that is cheaper."""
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
