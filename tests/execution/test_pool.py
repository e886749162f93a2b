"""The pool by itself. These workers import no torch, so they start quickly."""

import os
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ThreadLauncher, eventually

from ecc.execution.mailbox import Journal
from ecc.execution.pool import Lost, WorkersFailed, portable, worker_pool


@contextmanager
def pool_in(store, count=1, shared=None, **options):
    setup = portable(lambda shared, context: (shared, context))
    with worker_pool(setup, shared, store, count, "cpu", **options) as pool:
        yield pool


def answer_to(pool, task, seconds=None):
    answers = []
    eventually(lambda: pool.collect() or pool.idle)
    pool.give(task, answers.append, seconds)
    return eventually(lambda: pool.collect() or answers)[0]


def test_a_worker_maps_what_is_shared_and_its_reports_come_before_its_answer(tmp_path):
    def task(state):
        rows, context = state
        for number in range(100):
            context.report(number)
        return type(rows).__name__, int(rows.sum())

    reports = []
    with pool_in(tmp_path, shared=np.arange(1000), listen=reports.append) as pool:
        assert answer_to(pool, task) == ("memmap", 499_500)
        assert reports == [*range(100)]
    assert not list(tmp_path.glob(".sweeps/*"))


def test_a_task_that_overruns_or_dies_is_lost_and_its_worker_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("ecc.execution.pool.GRACE", 0)
    with pool_in(tmp_path) as pool:
        assert answer_to(pool, lambda state: signal.pause(), 0.2).overran
        assert not answer_to(pool, lambda state: os._exit(9)).overran
        assert answer_to(pool, lambda state: "alive") == "alive"


def test_workers_of_one_task_take_it_before_they_start_and_one_may_die(tmp_path):
    answers = []
    with pool_in(tmp_path, 2, launcher=ThreadLauncher(), one_task=True) as pool:
        pool.give(lambda state: os._exit(9), answers.append)
        pool.give(lambda state: "done", answers.append)
        assert not pool.idle
        eventually(lambda: pool.collect() or not pool.busy)
    assert [answer if answer == "done" else type(answer) for answer in answers] == ["done", Lost]


def test_a_worker_that_cannot_start_says_why(tmp_path):
    setup = portable(lambda shared, context: 1 / 0)
    with pytest.raises(WorkersFailed, match="ZeroDivisionError"), worker_pool(setup, None, tmp_path, 1, "cpu") as pool:
        eventually(pool.collect)


@given(entries=st.lists(st.text('a\n"é'), max_size=5), arrived=st.integers(0, 60))
def test_a_journal_gives_each_entry_once_and_only_when_it_is_whole(tmp_path_factory, entries, arrived):
    path = tmp_path_factory.mktemp("journal") / "journal"
    journal = Journal(path)
    journal.create()
    for entry in entries:
        journal.append(entry)
    whole = path.read_bytes()
    path.write_bytes(whole[:arrived])
    early = list(journal.new_entries())
    path.write_bytes(whole)
    assert early + list(journal.new_entries()) == entries
