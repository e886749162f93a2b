"""A search on many images tries nets briefly, and then trains the best for the time that is left."""

import numpy as np
import pytest

import ecc
from ecc.searches import few_trainings

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")


def test_the_best_first_trial_is_trained_long_and_then_with_the_other_ways_to_alter(busy, tmp_path, monkeypatch):
    images = np.random.RandomState(0).randint(0, 256, (60, 6, 6, 3), dtype=np.uint8)
    data = ecc.data.arrays(images, np.arange(60) % 2)
    promotions = []

    def only_note(search, pool, study, promotion):
        promotions.append(promotion)
        clock.now += promotion.expected

    monkeypatch.setattr(few_trainings, "MANY_PIXEL_VALUES", 1)
    monkeypatch.setattr(few_trainings, "TRYING_SHARE", 1e-5)
    monkeypatch.setattr(few_trainings, "give_promotion", only_note)
    monkeypatch.setattr(few_trainings, "BOLD_SHARE", 0.5)
    clock = busy(lambda task: 70 if task < 2 else 1e6)
    ecc.search(data, time=1000, models=["convnet"], folds=False, limit={"bytes": 900}, store=tmp_path)

    first, second, *_ = promotions
    assert [task.start for task in clock.tasks[:2]] == [0, 70]
    assert first.expected == pytest.approx(0.5 * (1000 - 140), rel=0.01)
    assert second.expected == pytest.approx(few_trainings.SAFE_SHARE * (1000 - 140 - 430), rel=0.01)
    assert first.parent.values["altering"] == "crops and flips"
    assert second.parent.values == first.parent.values | {"altering": "crops"}
