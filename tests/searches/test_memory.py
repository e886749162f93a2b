"""What is kept from one fit to the next, and that it stays within its bound."""

import gc
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from recordings import write_whistles
from support import blobs

import ecc
from ecc.analysis.question import Question
from ecc.data.splits import with_folds
from ecc.learners import LDC, MFCC, QDC, Augmented, LogMel, Pipeline, WindowStatistics, augment, shared
from ecc.learners.held_bytes import held_bytes
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Trainer
from ecc.runs.validation import fold_trainers
from ecc.searches.context import SearchInputs, TrialContext, shared_work
from ecc.searches.results import TrialOutcome
from ecc.stages import Affine, Chain

CPU = torch.device("cpu")
MB = 2**20


@pytest.fixture
def no_cycle_collection():
    """So that whatever dies does so at once, and not whenever Python next looks for cycles."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return ecc.data.audio(write_whistles(tmp_path_factory.mktemp("sound") / "whistles"))


@pytest.mark.parametrize(
    "hide",
    [
        lambda x: x[:1],
        lambda x: x.numpy()[:1],
        lambda x: np.array(x.numpy())[:1],
        lambda x: lambda: x,
        lambda x: SimpleNamespace(parts={"rows": [x, x, x[1:]]}),
        lambda x: Chain([Affine(x, None)]).map,
        lambda x: [row.clone() for row in x],
        lambda x: SimpleNamespace(nbytes=x.nbytes),
    ],
    ids=["view", "array of a tensor", "array's view", "closure", "thrice", "method", "long list", "stated"],
)
def test_rows_are_counted_once_however_they_are_held(hide):
    assert 4 * MB <= held_bytes(hide(torch.zeros(1024, 1024))) < 4.2 * MB


@given(requests=st.lists(st.tuples(st.integers(0, 12), st.integers(1, 900)), max_size=40), workers=st.integers(1, 4))
def test_what_stays_alive_is_within_a_workers_share_of_the_bound(requests, workers):
    work = SharedWork(workers)
    made = []
    assert work.most_bytes * workers <= shared.MOST_BYTES
    work.most_bytes //= 1024
    for name, kilobytes in requests:
        made.append(weakref.ref(work.get(name, lambda size=kilobytes * 1024: np.empty(size, np.uint8))[0]))
        work.end_job()
        work.end_job()  # a job that needs none of it
        alive = {id(reference()): reference().nbytes for reference in made if reference() is not None}
        assert sum(alive.values()) <= work.most_bytes


@pytest.mark.parametrize("workers", [1, 2, 16])
def test_a_searchs_workers_together_keep_no_more_than_one_would(sound, workers):
    assert workers * shared_work(sound, workers).most_bytes <= shared_work(sound, 1).most_bytes == 512 * MB


def test_a_value_beyond_the_bound_stays_only_while_each_job_uses_it():
    work = SharedWork(workers=1024)
    small = weakref.ref(work.get("small", lambda: np.empty(10))[0])
    large = weakref.ref(work.get("large", lambda: np.empty(MB))[0])
    work.end_job()
    assert work.get("large", pytest.fail)[0] is large()
    work.get("other", lambda: pytest.fail("no room was made") if large() is not None else np.empty(MB), size=8 * MB)
    assert small() is not None


def test_a_value_that_grows_is_weighed_again():
    work = SharedWork(workers=1024)
    older = weakref.ref(work.get("older", lambda: np.empty(MB // 2, np.uint8))[0])
    work.get("growing", list)[0].append(np.empty(3 * MB // 4, np.uint8))
    work.end_job()
    assert older() is None


@pytest.mark.parametrize("copies", [0, 2])
def test_the_fits_that_are_kept_hold_none_of_their_folds_rows(sound, copies, no_cycle_collection):
    whole = Trainer(with_folds(sound, 3), 0, CPU, SharedWork())
    rows = []
    learner = Pipeline(MFCC(), LDC(0.1))
    for part, _ in fold_trainers(whole):
        part.fit_once(Augmented(learner, copies, teacher=learner) if copies else learner)
        rows.append(weakref.ref(part.split.x))
    del part
    assert [reference() for reference in rows] == [None] * 3


def test_a_kept_fit_is_found_without_copying_its_folds_rows():
    whole = Trainer(with_folds(ecc.data.arrays(*blobs()), 3), 0, CPU, SharedWork())
    first, again = (next(fold_trainers(whole))[0] for _ in range(2))
    assert first.fit_once(LDC()) is again.fit_once(LDC())
    assert "split" not in vars(again)


@pytest.mark.parametrize("front", [LogMel(), WindowStatistics(5)], ids=["logmel", "statistics"])
def test_copies_of_a_signal_pass_through_the_front_end_a_few_at_a_time(sound, front, monkeypatch):
    blocks = []
    seen = {}
    altered = augment.altered
    monkeypatch.setattr(augment, "VALUES_AT_ONCE", 16 * sound.train.x.shape[1])
    monkeypatch.setattr(augment, "altered", lambda *arguments: blocks.append(altered(*arguments)) or blocks[-1])

    @dataclass(frozen=True)
    class Watching:
        def fit(self, train, context):
            seen["x"] = train.x
            return Chain([])

    trainer = Trainer(sound, 0, CPU, SharedWork())
    model = trainer.fit(Augmented(Pipeline(front, Watching()), 3)).model
    assert max(map(len, blocks)) == 16 and sum(map(len, blocks)) == 3 * len(sound.train)
    whole = torch.cat([trainer.train.x, *(block.flatten(1) for block in blocks)])
    torch.testing.assert_close(seen["x"], model.map(whole), atol=1e-3, rtol=1e-3)
    assert held_bytes(trainer.shared) < sound.train.x.nbytes


def test_a_trial_that_would_take_gigabytes_is_passed_over(tmp_path):
    data = ecc.data.arrays(*blobs(0, 100, features=3072, classes=10), val=0.2)
    context = TrialContext(SearchInputs(data, Question(), tmp_path, 0, None), CPU)
    result = context.do(lambda context: context.fit(QDC()), None)
    assert result.outcome == TrialOutcome.UNFIT and "need 4 GB" in result.detail
