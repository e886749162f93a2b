"""Adding noise to a spectrogram anew at each step of training, which costs far less than adding it to the sound."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ecc.stages import Scale

# All are in decibels.
NEAREST = 15  # that the noise's peak lies below the row's own
FARTHEST = 35
FLUTTER = 2.5  # the standard deviation of steady noise in a band, from frame to frame
NEPERS = math.log(10) / 10  # the natural logarithm of a power, for each


class Noise(nn.Module):
    """While it trains, adds to a `share` of the rows a steady noise that has the mean spectrum of another row.

    The rows are bands × frames of decibels, which have passed through `scale`.
    """

    gain: Tensor
    shift: Tensor

    def __init__(self, shape: Sequence[int], share: float, scale: Scale) -> None:
        super().__init__()
        assert scale.gain is not None and scale.shift is not None
        self.share = share
        self.register_buffer("gain", scale.gain.view(*shape))
        self.register_buffer("shift", scale.shift.view(*shape))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        decibels = (x.view(-1, *self.gain.shape) - self.shift) / self.gain
        chosen, distance = torch.rand(2, len(x), 1, 1, device=x.device)
        noise = decibels.roll(1, dims=0).mean(dim=2, keepdim=True) + FLUTTER * torch.randn_like(decibels)
        noise += _peaks(decibels) - _peaks(noise) - (NEAREST + (FARTHEST - NEAREST) * distance)
        noisy = torch.logaddexp(NEPERS * decibels, NEPERS * noise) / NEPERS  # powers add
        return torch.where(chosen.flatten(1) < self.share, (noisy * self.gain + self.shift).flatten(1), x.flatten(1))


def _peaks(decibels: Tensor) -> Tensor:
    return decibels.amax(dim=(1, 2), keepdim=True)
