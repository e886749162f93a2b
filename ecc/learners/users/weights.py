"""A user's module's weights: drawing them afresh, telling which the seed decides, and counting their bytes."""

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ecc.learners.descent import seeded


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers, under each name that they have."""
    return dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])


def fixed_parameters(module: nn.Module) -> list[str]:
    """Those that the user keeps from training. A module that has no others was only switched off for inference."""
    fixed = [name for name, own in module.named_parameters() if not own.requires_grad]
    return fixed if any(own.requires_grad for own in module.parameters()) else []


@torch.no_grad()
def redrawn(module: nn.Module, seed: int) -> nn.Module:
    """A float32 copy on the CPU, after every `reset_parameters`. Fixed parameters keep their values."""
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
    """The tensors whose values the seed does not decide, found by drawing again from other values."""
    first = redrawn(module, seed=0)
    disturbed = copy.deepcopy(first)
    for tensor in (*disturbed.parameters(), *disturbed.buffers()):
        tensor.data = (tensor == 0).to(tensor.dtype)  # differs everywhere
    second = tensors_of(redrawn(disturbed, seed=0))
    return {name: own for name, own in tensors_of(first).items() if not own.equal(second[name])}


def looks_trained(module: nn.Module) -> bool:
    """Whether drawing again would discard a weight that is beyond the range from which torch draws."""
    beyond = set(_beyond_initial_range(module))
    return bool(beyond) and not beyond <= set(_beyond_initial_range(redrawn(module, seed=0)))


def _beyond_initial_range(module: nn.Module) -> Iterator[str]:
    for name, layer in module.named_modules():
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d):
            inputs = math.prod(layer.weight.shape[1:])
            if (layer.weight.abs() * math.sqrt(inputs) > 1.01).any():  # torch draws within ±1 / sqrt(inputs)
                yield name


def ties(module: nn.Module) -> list[list[str]]:
    """The names of each tensor that has several."""
    names: dict[int, list[str]] = {}
    for name, tensor in tensors_of(module).items():
        names.setdefault(id(tensor), []).append(name)
    return [own for own in names.values() if len(own) > 1]


def stored_bytes(module: nn.Module) -> int:
    """Parameters, buffers and tensors held as plain attributes, each once however often it is used."""
    plain = [own for part in module.modules() for own in vars(part).values() if isinstance(own, Tensor)]
    return sum({own.data_ptr(): own.nbytes for own in (*module.parameters(), *module.buffers(), *plain)}.values())
