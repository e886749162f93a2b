"""A user's module's weights: drawing them afresh, telling which the seed decides, and counting their bytes."""

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ecc.learners.descent import seeded


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Returns a module's parameters and buffers, under each name that they have."""
    return dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])


def fixed_parameters(module: nn.Module) -> list[str]:
    """Names the parameters that the user keeps from training.

    If that is all of them, the module was only switched off for inference, and none counts.
    """
    fixed = [name for name, parameter in module.named_parameters() if not parameter.requires_grad]
    return fixed if any(parameter.requires_grad for parameter in module.parameters()) else []


@torch.no_grad()
def redrawn(module: nn.Module, seed: int) -> nn.Module:
    """Returns a float32 copy on the CPU, after every `reset_parameters`. Fixed parameters keep their values."""
    fresh = copy.deepcopy(module).float().cpu()
    with seeded(seed, torch.device("cpu")):
        fresh.apply(_reset)  # children first, as when it was built, so that a parent's choice stands
    for name in fixed_parameters(module):
        fresh.get_parameter(name).copy_(module.get_parameter(name))
    return fresh


def _reset(part: nn.Module) -> None:
    # torch's attention and transformer layers have only the underscored one.
    getattr(part, "reset_parameters", getattr(part, "_reset_parameters", lambda: None))()


@torch.no_grad()
def not_redrawn(module: nn.Module) -> dict[str, Tensor]:
    """Returns the tensors whose values the seed does not decide. It finds them by drawing again from other values."""
    first = redrawn(module, seed=0)
    disturbed = copy.deepcopy(first)
    for tensor in (*disturbed.parameters(), *disturbed.buffers()):
        tensor.data = (tensor == 0).to(tensor.dtype)  # differs everywhere
    second = tensors_of(redrawn(disturbed, seed=0))
    return {name: tensor for name, tensor in tensors_of(first).items() if not tensor.equal(second[name])}


def looks_trained(module: nn.Module) -> bool:
    """Tells whether drawing again would discard a weight that is beyond the range from which torch draws."""
    beyond = set(_beyond_initial_range(module))
    return bool(beyond) and not beyond <= set(_beyond_initial_range(redrawn(module, seed=0)))


def _beyond_initial_range(module: nn.Module) -> Iterator[str]:
    for name, layer in module.named_modules():
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d):
            inputs = math.prod(layer.weight.shape[1:])
            if (layer.weight.abs() * math.sqrt(inputs) > 1.01).any():  # torch draws within ±1 / sqrt(inputs)
                yield name


def ties(module: nn.Module) -> list[list[str]]:
    """Returns the names of each tensor that has several."""
    names: dict[int, list[str]] = {}
    for name, tensor in tensors_of(module).items():
        names.setdefault(id(tensor), []).append(name)
    return [aliases for aliases in names.values() if len(aliases) > 1]


def stored_bytes(module: nn.Module) -> int:
    """Counts the bytes of parameters, buffers and plain attributes. A tensor that is used twice counts once."""
    attributes = [value for part in module.modules() for value in vars(part).values() if isinstance(value, Tensor)]
    sizes = {tensor.data_ptr(): tensor.nbytes for tensor in (*module.parameters(), *module.buffers(), *attributes)}
    return sum(sizes.values())
