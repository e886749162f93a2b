"""A trained network's layers as stages."""

from collections.abc import Iterable

from torch import Tensor, nn

from ecc.stages import Chain, Parallel, Stage
from ecc.stages.linear import Weighted


class Residual(nn.Sequential):
    """Layers whose result, of `size` values, is added to their input."""

    def __init__(self, layers: Iterable[nn.Module], size: int) -> None:
        super().__init__(*layers)
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def deployed(layers: Iterable[nn.Module]) -> list[Stage]:
    """Returns trained layers as stages. Dropout is removed, and a batch normalisation joins the layer before it."""
    stages: list[Stage] = []
    for layer in layers:
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            stages[-1] = _normalised(stages[-1], layer)
        elif isinstance(layer, Residual):
            stages.append(Parallel([Chain([]), Chain(deployed(layer))], layer.size))
        elif isinstance(layer, Stage):
            stages.append(layer)
    return stages


def _normalised(stage: Stage, norm: nn.BatchNorm1d | nn.BatchNorm2d) -> Stage:
    assert isinstance(stage, Weighted) and norm.running_var is not None and norm.running_mean is not None
    gain = (norm.running_var + norm.eps).rsqrt() * (norm.weight if norm.affine else 1)
    bias = (0 if stage.bias is None else stage.bias.flatten()) - norm.running_mean
    bias = bias * gain + (norm.bias if norm.affine else 0)
    return stage.replace(weight=stage.weight * stage.per_output(gain)[..., None], bias=stage.per_output(bias))
