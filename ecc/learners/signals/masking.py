"""Altering a spectrogram anew at each step of training, which costs far less than altering the sound."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

# How far each alteration goes at a strength of 1, at most.
SHIFT = 0.15  # of the frames
STRETCH = 0.2  # of the speed
MASKED_FRAMES = 0.2
MASKED_BANDS = 0.2
LEVEL = 0.6  # standard deviations, for all bands alike
TILT = 0.5  # standard deviations, from the middle band to either end, as another microphone or voice gives


class Masking(nn.Module):
    """While it trains, plays each row earlier or later, faster or slower, louder or softer, and blanks parts of it.

    A run of bands and a run of frames are blanked, as in SpecAugment (Park et al., 2019). Rows are standardised.
    """

    def __init__(self, shape: Sequence[int], strength: float) -> None:
        super().__init__()
        self.bands, self.frames = shape
        self.strength = strength

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        draws = torch.rand(8, len(x), 1, 1, device=x.device) * 2 - 1
        shift, stretch, level, tilt, bands_width, frames_width = self.strength * draws[:6]
        band = torch.linspace(-1, 1, self.bands, device=x.device)[:, None]
        time = torch.linspace(-1, 1, self.frames, device=x.device)

        played = (time * (1 + STRETCH * stretch) + 2 * SHIFT * shift).clamp(-1, 1)
        frames = ((played + 1) * ((self.frames - 1) / 2)).round().long()
        x = x.view(-1, self.bands, self.frames).gather(2, frames.expand(-1, self.bands, -1))
        x = x + (LEVEL * level + TILT * tilt * band)
        kept_bands = (band - draws[6]).abs() >= MASKED_BANDS * bands_width.abs()
        kept_frames = (time - draws[7]).abs() >= MASKED_FRAMES * frames_width.abs()
        return (x * kept_bands * kept_frames).flatten(1)
