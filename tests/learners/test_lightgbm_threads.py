"""On macOS, LightGBM runs on one thread beside torch."""

import ctypes
import pickle
from types import SimpleNamespace

import lightgbm
import pytest
from lightgbm.basic import _LIB
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from support import blobs

import ecc
from ecc.learners import Boosted, Estimator
from ecc.learners.trees import threads

UNLIMITED = -1


def most_threads():
    most = ctypes.c_int()
    _LIB.LGBM_GetMaxThreads(ctypes.byref(most))
    return most.value


@pytest.fixture
def pretend(monkeypatch):
    """Gives a function that sets the platform, and returns the list of the limits that LightGBM then runs under."""

    def on(platform):
        limits = []
        for kind, name in (
            (lightgbm.Dataset, "construct"),
            (lightgbm.Booster, "predict"),
            (lightgbm.Booster, "__setstate__"),
        ):

            def watched(*args, method=getattr(kind, name), **kwargs):  # noqa: B008 (it binds this turn's method)
                limits.append(most_threads())
                return method(*args, **kwargs)

            monkeypatch.setattr(kind, name, watched)
        monkeypatch.setattr(threads, "sys", SimpleNamespace(platform=platform))
        _LIB.LGBM_SetMaxThreads(UNLIMITED)
        return limits

    before = most_threads()
    yield on
    _LIB.LGBM_SetMaxThreads(before)


def users_model():
    return lightgbm.LGBMClassifier(n_estimators=2, n_jobs=2, verbose=-1)


LEARNERS = {
    "ours": lambda: Boosted(rounds=2),
    "in a pipeline": lambda: make_pipeline(users_model()),
    "frozen": lambda: FrozenEstimator(users_model().fit(*blobs())),
    "bare": lambda: users_model().fit(*blobs()).booster_,
}


@pytest.mark.parametrize(("platform", "limit"), [("darwin", 1), ("linux", UNLIMITED)])
@pytest.mark.parametrize("name", LEARNERS)
def test_lightgbm_has_one_thread_on_macos_only(name, platform, limit, pretend, tmp_path):
    learner = LEARNERS[name]()
    limits = pretend(platform)
    ecc.run(learner, ecc.data.arrays(*blobs()), store=tmp_path)
    assert set(limits) == {limit}


def test_a_worker_on_macos_has_the_limit_before_it_unpickles_a_booster(pretend):
    sent = pickle.dumps(Estimator(LEARNERS["frozen"]()))
    limits = pretend("darwin")
    pickle.loads(sent)
    assert limits == [1]
