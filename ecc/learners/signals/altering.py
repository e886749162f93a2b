"""Altered copies of a signal's windows, for `augment`."""

import math
import re

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.data.core import Signal

TURN = math.radians(12)  # the standard deviation of a sensor's tilt about each axis
_AXIS = re.compile(r"(?i)(.*)([xyz])((?![a-z])[^xyz]*)|()([xyz])([\W_].*)")


def altered(windows: Tensor, signal: Signal, generator: torch.Generator) -> Tensor:
    """`windows` are windows × channels × time."""

    def noise(*shape: int) -> Tensor:
        return torch.randn(len(windows), *shape, generator=generator).to(windows.device)

    if signal.audio:
        return _sound(windows, noise(4, 1, 1).clamp(-2, 2).unbind(1), noise(*signal.shape))
    mean = windows.mean(dim=2, keepdim=True)
    windows = mean + (windows - mean) * (0.1 * noise(1, 1) + 0.05 * noise(len(signal.channels), 1)).exp()
    turn = _rotations(TURN * noise(3))  # one for all of the sensors, which sit on one board
    for axes in sensors([channel.name for channel in signal.channels]):
        windows[:, axes] = turn @ windows[:, axes]
    return windows


def sensors(names: list[str]) -> list[list[int]]:
    """The places of each three channels whose names differ only in an x, a y and a z, in that order."""
    found: dict[tuple[str, str], dict[str, int]] = {}
    for i, name in enumerate(names):
        if match := _AXIS.fullmatch(name):
            before, axis, after = (part for part in match.groups() if part is not None)
            found.setdefault((before, after), {})[axis.lower()] = i
    return [[axes[axis] for axis in "xyz"] for axes in found.values() if len(axes) == 3]


def _rotations(vectors: Tensor) -> Tensor:
    """About each vector by its length, by Rodrigues' formula."""
    angle, identity = vectors.norm(dim=1)[:, None, None], torch.eye(3, device=vectors.device)
    cross = torch.linalg.cross(identity[None], F.normalize(vectors)[:, None])
    return identity + angle.sin() * cross + (1 - angle.cos()) * cross @ cross


def _sound(clips: Tensor, draws: tuple[Tensor, ...], hiss: Tensor) -> Tensor:
    """Played a little faster or slower, earlier or later, louder or softer, and over a faint hiss."""
    speed, delay, gain, floor = draws
    time = torch.linspace(-1, 1, clips.shape[2], device=clips.device) * (0.06 * speed).exp() + 0.1 * delay
    grid = torch.stack([time, torch.zeros_like(time)], dim=3)
    offset = clips.mean(dim=2, keepdim=True)
    sound = clips - offset
    # What moves into the window is a mirror image of its edge, since a microphone never gives zeros.
    played = F.grid_sample(sound[:, :, None], grid, "bicubic", "reflection", align_corners=True)[:, :, 0]
    loudness = sound.square().mean(dim=2, keepdim=True).sqrt()
    return (offset + (played + hiss * loudness * 10 ** (0.7 * floor - 3)) * (0.6 * gain).exp()).clamp(-1, 1)
