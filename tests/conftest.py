import gc
import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import ecc

sys.path.insert(0, str(Path(__file__).parent))  # for support.py and pretend_device.py

settings.register_profile(
    "ecc", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ecc")

gc.set_threshold(50_000)
if os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def pytest_collection_finish():
    """The libraries' million objects live to the end, so the garbage collector need not keep visiting them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ECC_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _figures_are_built_but_not_drawn(request, monkeypatch):
    """Drawing takes seconds a report, so only the tests that look at the figures do it."""
    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture(scope="session")
def digits():
    return ecc.data.digits()


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ECC_DATA"):
        pytest.skip("needs ECC_DATA, a folder that holds usps/, MNIST/ and tables/")
    return Path(os.environ["ECC_DATA"])


@pytest.fixture(scope="session")
def usps(real_data):
    if not (real_data / "usps").is_dir():
        pytest.skip("needs usps/ in ECC_DATA")
    return ecc.data.usps(real_data, val=0)


@pytest.fixture(scope="session")
def tables(real_data):
    if not (real_data / "tables").is_dir():
        pytest.skip("needs tables/ in ECC_DATA")
    return real_data / "tables"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, checks its exit status, and gives all that it printed."""
    from ecc.cli.main import main

    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        found = main([*map(str, words)])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        assert "Traceback" not in printed
        return printed

    return call
