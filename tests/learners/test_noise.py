import numpy as np
import pytest
import torch

import ecc
from ecc.learners import ConvNet
from ecc.learners.signals.noise import Noise
from ecc.stages import Scale


def test_noise_fills_a_share_of_the_rows_pauses_far_below_their_peaks_and_only_while_training():
    decibels = torch.full((400, 3, 8), -100.0)
    decibels[:, :, 4] = 0
    scale = Scale(torch.full((24,), 0.05), torch.arange(24.0) // 8)
    rows = scale(decibels.flatten(1))
    noise = Noise((3, 8), 0.25, scale)
    torch.manual_seed(0)
    heard = ((noise(rows) - scale.shift) / scale.gain).view(400, 3, 8)
    loudest_pause = heard[:, :, [0, 1, 2, 3, 5, 6, 7]].amax(dim=(1, 2))
    noisy = loudest_pause > -99
    assert 70 < noisy.sum() < 130
    assert -41 < loudest_pause[noisy].min() < loudest_pause.max() < -14.99
    assert 0 < heard[:, :, 4].max() <= 10 * np.log10(1 + 10**-1.5) + 1e-3
    assert noise.eval()(rows) is rows


def test_noise_on_raw_readings_is_refused(tmp_path):
    data = ecc.data.arrays(np.random.RandomState(0).randn(40, 1, 16), np.arange(40) % 2, kind="signal")
    with pytest.raises(ecc.EccError, match="need features=logmel"):
        ecc.run(ConvNet(noise=0.5), data, store=tmp_path)
