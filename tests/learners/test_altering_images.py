import pytest
import torch
from pretend_device import pretend_device

import ecc
from ecc.learners import ConvNet
from ecc.learners.networks.altering import Cropping, Warping


def test_cropping_moves_and_mirrors_whole_images_and_only_while_training():
    image = torch.arange(2 * 10 * 10.0).view(2, 10, 10)
    padded = torch.nn.functional.pad(image, [1] * 4, mode="replicate")
    crops = [padded[:, top : top + 10, left : left + 10] for top in range(3) for left in range(3)]
    expected = {tuple(crop.flatten().tolist()) for crop in (*crops, *(crop.flip(2) for crop in crops))}
    cropping = Cropping((2, 10, 10), 0.1, flips=True)
    rows = image.flatten().repeat(500, 1)
    torch.manual_seed(0)
    assert set(map(tuple, cropping(rows).tolist())) == expected
    assert cropping.eval()(rows) is rows


def test_warping_alters_its_share_of_the_images_anew_and_only_while_training():
    rows = torch.rand(8, 100, generator=torch.Generator().manual_seed(0))
    warping = Warping((1, 10, 10), 0.75)
    first, second = warping(rows), warping(rows)
    assert (first != rows).any(dim=1).tolist() == [True] * 6 + [False] * 2
    assert (first != second).any(dim=1).sum() == 6
    assert warping.eval()(rows) is rows


def test_a_net_that_alters_its_images_trains_on_a_second_device(digits, tmp_path):
    network = ConvNet(warps=0.5, crops=0.1, muon=True, max_steps=30)
    here = ecc.run(network, digits, store=tmp_path / "here")
    with pretend_device() as device:
        elsewhere = ecc.run(network, digits, store=tmp_path / "elsewhere", device=device)
    assert elsewhere.error_test == pytest.approx(here.error_test, abs=0.1)
