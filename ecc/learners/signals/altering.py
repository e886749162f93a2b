"""Altered copies of a signal's windows, for `augment`."""

import math
import re

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.data.core import Signal

TURN = math.radians(12)  # the standard deviation of a sensor's tilt about each axis
WINDOW_GAIN = 0.1  # the standard deviation of the logarithm of a whole window's gain
CHANNEL_GAIN = 0.05  # and of each channel's further gain
_AXIS = re.compile(r"(?i)(.*)([xyz])((?![a-z])[^xyz]*)|()([xyz])([\W_].*)")


def altered(windows: Tensor, signal: Signal, generator: torch.Generator) -> Tensor:
    """Returns an altered copy of each of the `windows`, which are windows × channels × time."""

    def noise(*shape: int) -> Tensor:
        return torch.randn(len(windows), *shape, generator=generator).to(windows.device)

    if signal.audio:
        return _sound(windows, noise(4, 1, 1).clamp(-2, 2).unbind(1), noise(*signal.shape))
    mean = windows.mean(dim=2, keepdim=True)
    gain = (WINDOW_GAIN * noise(1, 1) + CHANNEL_GAIN * noise(len(signal.channels), 1)).exp()
    windows = mean + (windows - mean) * gain
    turn = _rotations(TURN * noise(3))  # one for all of the sensors, which sit on one board
    for axes in sensors([channel.name for channel in signal.channels]):
        windows[:, axes] = turn @ windows[:, axes]
    return windows


def sensors(names: list[str]) -> list[list[int]]:
    """Returns the places of each three channels whose names differ only in an x, a y and a z, in that order."""
    axes_by_sensor: dict[tuple[str, str], dict[str, int]] = {}
    for place, name in enumerate(names):
        if match := _AXIS.fullmatch(name):
            before, axis, after = (part for part in match.groups() if part is not None)
            axes_by_sensor.setdefault((before, after), {})[axis.lower()] = place
    return [[axes[axis] for axis in "xyz"] for axes in axes_by_sensor.values() if len(axes) == 3]


def _rotations(vectors: Tensor) -> Tensor:
    """Returns the matrices that turn about each vector by its length, by Rodrigues' formula."""
    angle = vectors.norm(dim=1)[:, None, None]
    identity = torch.eye(3, device=vectors.device)
    cross = torch.linalg.cross(identity[None], F.normalize(vectors)[:, None])
    return identity + angle.sin() * cross + (1 - angle.cos()) * cross @ cross


def _sound(clips: Tensor, draws: tuple[Tensor, ...], hiss: Tensor) -> Tensor:
    """Plays each clip a little faster or slower, earlier or later, louder or softer, and over a faint hiss."""
    speed, delay, gain, floor = draws
    time = torch.linspace(-1, 1, clips.shape[2], device=clips.device) * (0.06 * speed).exp() + 0.1 * delay
    grid = torch.stack([time, torch.zeros_like(time)], dim=3)
    offset = clips.mean(dim=2, keepdim=True)
    sound = clips - offset
    # What moves into the window is a mirror image of its edge, since a microphone never gives zeros.
    played = F.grid_sample(sound[:, :, None], grid, "bicubic", "reflection", align_corners=True)[:, :, 0]
    loudness = sound.square().mean(dim=2, keepdim=True).sqrt()
    hiss_level = 10 ** (0.7 * floor - 3)  # about 60 dB below the clip
    noisy = played + hiss * loudness * hiss_level
    return (offset + noisy * (0.6 * gain).exp()).clamp(-1, 1)
