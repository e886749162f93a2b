"""A search that lacks time. A pretend clock stands in for a busy machine."""

from dataclasses import dataclass

import pytest
from recordings import machine_log, write_whistles
from support import blobs, needs_arm

import ecc
from ecc.errors import EccError
from ecc.learners import LDC, Range, Space, Traits, Tree

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")


@pytest.fixture(scope="module")
def kinds(digits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    machine_log().to_csv(folder / "log.csv", index=False)
    return {
        "table": ecc.data.arrays(*blobs(0, 600, classes=5, spread=0.6), val=0.3),
        "images": digits,
        "log": ecc.data.signal(folder / "log.csv", label="state", group="machine", val=0.3),
        "sound": ecc.data.audio(write_whistles(folder / "whistles"), val=0.3),
    }


@pytest.mark.parametrize(
    ("kind", "question"),
    [
        ("table", {}),
        ("table", {"models": ["svc"], "arithmetic": "int", "limit": {"bytes": 300}}),
        ("images", {"models": ["mlp"], "limit": {"flops": 3000}}),
        ("images", {"limit": {"bytes": 1000}}),
        ("log", {"arithmetic": "float", "limit": {"flops": 5000}}),
        ("sound", {}),
        pytest.param("sound", {"target": "cortex-m4f", "limit": {"flash": 8000, "cycles": 3e5}}, marks=needs_arm),
    ],
)
def test_where_no_trial_finishes_there_is_still_a_useful_model_within_the_limits(kinds, busy, tmp_path, kind, question):
    busy(lambda number: 1e6)
    decision = ecc.search(kinds[kind], time=100, store=tmp_path, folds=False, **question)
    assert decision.search.starved and decision.search.stopped_early > 0
    assert decision.choice.error_test < 0.3
    assert all(getattr(decision.choice, name) <= most for name, most in question.get("limit", {}).items())
    if arithmetic := question.get("arithmetic"):
        assert bool(decision.run.result["score_unit"]) == (arithmetic == "int")
    if question.get("models") == ["mlp"]:
        assert decision.choice.model == "mlp"


def test_a_stored_stump_does_not_pass_for_a_model(kinds, busy, tmp_path):
    ecc.run(Tree(leaves=2), kinds["table"], store=tmp_path)
    busy(lambda number: 1e6)
    assert ecc.search(kinds["table"], time=100, store=tmp_path).choice.error_test < 0.3


def test_where_nothing_could_fit_a_starved_search_still_names_the_nearest(kinds, busy, tmp_path):
    busy(lambda number: 1e6)
    decision = ecc.search(kinds["log"], time=100, store=tmp_path, limit={"flops": 2})
    assert decision.choice is None and decision.nearest


@dataclass(frozen=True)
class Shrunk(LDC):
    traits = Traits(space=lambda problem: Space({"shrinkage": Range(0.0, 1.0)}, promise=1))


@dataclass(frozen=True)
class ShrunkToo(Shrunk):
    """With a rival, no trial gets all of the time."""


@pytest.mark.parametrize(
    ("needed", "starved"),
    [
        (lambda number: 7, False),
        (lambda number: 1e6 if number == 3 else 6, False),
        (lambda number: 1e6 if number else 1, True),
        (lambda number: 20, True),
    ],
    ids=["all finish", "one hangs", "only one finishes", "all are slow"],
)
def test_a_search_is_starved_if_the_clock_left_it_few_models(kinds, busy, tmp_path, needed, starved):
    busy(needed)
    decision = ecc.search(kinds["table"], time=100, store=tmp_path, models=[Shrunk(), ShrunkToo()])
    assert decision.search.starved == starved
    assert {point.model for point in decision.points} <= {"shrunk", "shrunktoo"}  # slow trials get longer


def test_a_search_that_runs_out_of_candidates_is_not_starved(kinds, busy, tmp_path):
    busy(lambda number: 1)
    assert not ecc.search(kinds["table"], time=100, store=tmp_path, models=["fisherc"]).search.starved


def test_a_learner_that_fails_is_named_and_not_replaced(kinds, busy, tmp_path):
    @dataclass(frozen=True)
    class Broken:
        def fit(self, train, context):
            raise ValueError("a bug")

    busy(lambda number: 1)
    with pytest.raises(EccError, match="No trial finished.*a bug"):
        ecc.search(kinds["table"], time=100, store=tmp_path, models=[Broken()])
