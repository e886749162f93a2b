"""A new cost is one row of the table of measures, and the search then works with it."""

from dataclasses import dataclass

import pytest

import ecc
from ecc.analysis.question import Question
from ecc.errors import EccError
from ecc.learners import Boosted, Range, Space, Traits
from ecc.measures import MEASURES, Limits, Measure
from ecc.searches.caps import cost_caps, tightened

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")


@dataclass(frozen=True)
class FewRounds(Boosted):
    """A family that trains in a moment."""

    traits = Traits(space=lambda _: Space({"rounds": Range(20, 30)}, size="rounds", prefixes=True, promise=1))


def energy_of(run):
    return 3 * run.flops + 5


@pytest.fixture
def energy(monkeypatch):
    row = Measure(
        "energy", "Energy", "nJ", "For one sample.", "record", "mean",
        compute=lambda run, figures: energy_of(run), first_rung=60,
    )  # fmt: skip
    monkeypatch.setitem(MEASURES, "energy", row)


def test_a_new_cost_is_a_limit_that_models_are_shrunk_to(data, energy, tmp_path):
    decision = ecc.search(data, trials=2, store=tmp_path, models=[FewRounds(leaves=4)], limit={"energy": 300})
    assert 150 < energy_of(decision.run) <= 300
    assert decision.choice.energy == pytest.approx(energy_of(decision.run))
    assert decision.choice.error_test < 0.4
    assert any(energy_of(run) > 300 for run in ecc.stored_runs(tmp_path))  # which the family gives when left alone


def test_a_new_cost_is_an_axis_whose_front_is_filled(data, energy, busy, tmp_path):
    busy(lambda number: 12)  # so that the ladder's turn comes within a few trials
    decision = ecc.search(data, time=100, store=tmp_path, models=[FewRounds(leaves=4)], cost="energy")
    energies = [energy_of(point.runs[0]) for point in decision.front]
    assert energies == sorted(energies) == pytest.approx([point.energy for point in decision.front])
    first_rung = 60 * 1.3  # for three classes
    assert energies[0] <= first_rung < energies[-1]


def test_an_unknown_limit_is_an_error_and_tightens_nothing(data, tmp_path):
    with pytest.raises(EccError, match="limit=energy is not known"):
        ecc.search(data, trials=1, store=tmp_path, limit={"energy": 300})
    caps = cost_caps(Limits(flops=100), Question())
    with pytest.raises(EccError, match="limit=energy is not known"):
        tightened(caps, {}, {"flops": 90, "energy": 600}, Limits(energy=300))
