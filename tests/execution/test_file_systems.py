"""Searches and sweeps on NFS, and on a disk that fills. Threads stand in for the workers' machines."""

import errno
import io
import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pretend_nfs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ThreadLauncher, blobs

import ecc
from ecc.errors import DiskFull, EccError
from ecc.execution import supervisor, worker
from ecc.execution.mailbox import Mailbox
from ecc.io.progress import Progress
from ecc.learners import KNN, LDC, QDC
from ecc.runs.store import PlannedRun
from ecc.sweeps.dispatching import Dispatcher
from ecc.sweeps.jobs import Job
from ecc.sweeps.running import Sweep

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")
SAFE = "The finished runs are safe"


@pytest.fixture(scope="module")
def data():
    return ecc.data.arrays(*blobs(0, 600, spread=2), val=0.3)


class WorkerThread:
    """In place of a worker's process. It ends when its folder goes."""

    def __init__(self, supervisors, index):
        self.thread = threading.Thread(target=self.work, args=(supervisors, index), daemon=True)
        self.thread.start()

    def work(self, supervisors, index):
        with suppress(FileNotFoundError):
            worker.work(supervisors.folder, **supervisors.worker_settings(index))

    def wait(self, seconds):
        self.thread.join(seconds)

    def poll(self):
        return None if self.thread.is_alive() else 0

    kill = __exit__ = lambda self, *_: None
    __enter__ = lambda self: self  # noqa: E731


@pytest.fixture
def threads_for_workers(monkeypatch):
    monkeypatch.setattr(supervisor.Supervisors, "_start_process", lambda self, index: WorkerThread(self, index))
    monkeypatch.setattr("gc.freeze", lambda: None)


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@given(old=st.binary(max_size=300), new=st.binary(max_size=300), arrived=st.integers(0, 400))
def test_a_message_is_received_once_and_only_when_it_is_whole(tmp_path_factory, old, new, arrived):
    path = tmp_path_factory.mktemp("box") / "box"
    sender = Mailbox(path)
    receiver = Mailbox(path)
    sender.create()
    assert receiver.receive() is None
    sender.send((1, old))
    assert (receiver.receive(), receiver.receive()) == ((1, old), None)
    before = path.read_bytes()
    sender.send((2, new))
    after = path.read_bytes()
    path.write_bytes(after[:arrived] + before[arrived:])
    early = receiver.receive()
    path.write_bytes(after)
    assert [message for message in (early, receiver.receive()) if message] == [(2, new)]


def test_the_pretend_nfs_hides_a_file_from_a_machine_that_looked_too_early(tmp_path, monkeypatch):
    pretend_nfs.mount(tmp_path, monkeypatch)
    assert not (tmp_path / "task").exists() and not list(tmp_path.glob("*"))
    with ThreadPoolExecutor(1) as machine:
        machine.submit((tmp_path / "task").write_text, "train").result()
    assert not (tmp_path / "task").exists() and not list(tmp_path.glob("*"))
    (tmp_path / "other").touch()
    assert (tmp_path / "task").read_text() == "train"


def test_a_search_on_nfs_loses_no_task_and_sees_every_run(data, tmp_path, monkeypatch, threads_for_workers):
    pretend_nfs.mount(tmp_path, monkeypatch)
    decision = ecc.search(data, time=600, trials=4, models=["tree"], store=tmp_path)
    assert (decision.search.trials, decision.search.stopped_early, len(decision.points)) == (4, 0, 4)
    assert not decision.search.starved


def test_a_sweep_on_nfs_sees_its_workers_runs(data, tmp_path, monkeypatch, threads_for_workers):
    pretend_nfs.mount(tmp_path, monkeypatch)
    jobs = [Job(PlannedRun.of(tmp_path, learner, data, 0), "cpu") for learner in (LDC(), QDC())]
    done = Sweep(Progress(io.StringIO()), Dispatcher(-1, 1, ThreadLauncher())).run(jobs)
    assert [job.planned.finished().model for job in done] == ["ldc", "qdc"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EFBIG])
def test_a_worker_that_meets_a_full_disk_ends_the_search(data, tmp_path, monkeypatch, threads_for_workers, code):
    first = ecc.run(LDC(), data, store=tmp_path)
    attempts = []

    def full(_):
        attempts.append(code)
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DiskFull, match=SAFE) as raised:
        ecc.search(data, time=600, trials=50, models=["tree"], store=tmp_path)
    assert f"{first.folder.parent}/tree" in str(raised.value) and os.strerror(code) in str(raised.value)
    assert len(attempts) == 1
    assert [run.folder for run in ecc.stored_runs(tmp_path)] == [first.folder]


@pytest.mark.parametrize(
    ("words", "place"),
    [
        (["search", "trials=3", "models=[knnc]"], "outputs/runs/digits/"),
        (["search", "time=600"], "outputs/runs/.sweeps/"),
        (["train", "model=knnc"], "outputs/runs/digits/knnc"),
        (["train", "-m", "model=knnc,qdc", "hydra/launcher=joblib"], "outputs/runs/.sweeps/"),
        (["evaluate"], "outputs/report/"),
    ],
    ids=["search", "search with workers", "train", "sweep with workers", "report"],
)
def test_each_command_names_the_path_that_had_no_room(cli, tmp_path, words, place):
    cli("train", "model=ldc")
    with files_of_at_most(100_000):
        printed = cli(*words, status=1)
    assert f"Cannot write {tmp_path}/{place}" in printed and "File too large" in printed and SAFE in printed
    assert [run.model for run in ecc.stored_runs()] == ["ldc"]
    assert not [*tmp_path.rglob("*.partial"), *tmp_path.glob("outputs/runs/.sweeps/*")]


def test_an_export_names_the_file_that_had_no_room(data, tmp_path):
    run = ecc.run(KNN(), data, store=tmp_path)
    with files_of_at_most(2000), pytest.raises(DiskFull, match=f"Cannot write {tmp_path}/out/"):
        ecc.export(run, out=tmp_path / "out", format="onnx")


def test_a_compiler_tells_of_a_full_disk_in_words():
    assert (
        DiskFull.behind(EccError("cc failed: cannot write /tmp/cc1.s: No space left on device")).errno == errno.ENOSPC
    )
    assert DiskFull.behind(EccError("cc failed: unknown option")) is None
    assert DiskFull.behind(PermissionError(errno.EACCES, "Permission denied")) is None
