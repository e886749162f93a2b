"""Small problems and shortcuts that many tests share."""

import csv
import json
import multiprocessing
import os
import shutil
import signal
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import ecc
from ecc.cli.config import composing
from ecc.cli.main import main
from ecc.cli.overrides import Request
from ecc.config.building import learner_of
from ecc.data.core import Schema
from ecc.learners import Context, Rows
from ecc.stages.fold import fold

ROOT = Path(__file__).parents[1]


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
needs_arm = needs("arm-none-eabi-gcc")
needs_riscv = needs("riscv64-unknown-elf-gcc")
TARGETS = [
    pytest.param("cortex-m0plus", marks=needs_arm),
    pytest.param("cortex-m4f", marks=needs_arm),
    pytest.param("rv32imc", marks=needs_riscv),
]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
STRICT_C = ["-O1", "-Wall", "-Wextra", "-pedantic", "-Werror"]
AWKWARD = ["<b>x</b>", "=1+1", "*/", "$a_$", 'é"??/\\']


def blobs(seed=0, rows=120, features=5, classes=3, spread=1.0):
    random = np.random.RandomState(seed)
    y = random.permutation(np.arange(rows) % classes)
    x = 1.5 * random.randn(classes, features)[y] + spread * random.randn(rows, features)
    return x.astype(np.float32), y


def fit(learner, x, y, seed=0, image_shape=None):
    """Returns the folded stages and the recorded facts."""
    rows = Rows(torch.tensor(np.asarray(x), dtype=torch.float32), torch.tensor(y), int(max(y)) + 1, image_shape)
    context = Context(seed, Rows(rows.x[:0], rows.y[:0], rows.classes), rows.y[:0], Schema(), None)
    with torch.no_grad():
        return fold(learner.fit(rows, context)), context.facts


def scores(stage, x):
    return stage.map(torch.tensor(np.asarray(x), dtype=torch.float32)).numpy()


def configured(**values):
    """Returns the learner that these overrides give. `model__k` stands for `model.k`."""
    with composing("train", Request()) as composer:
        return learner_of(composer.single({key.replace("__", "."): value for key, value in values.items()}))


def write_table(path, labels=("ok", "bad", "worse"), rows=150, seed=0):
    """Writes a table of two numbers, one with blanks, a category and a label."""
    x, y = blobs(seed, rows, 2, len(labels), spread=0.5)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["width", "mass", "plant", "defect"])
        for i, ((width, mass), k) in enumerate(zip(x, y)):
            writer.writerow(
                [
                    f"{width:.2f}",
                    "" if i % 17 == 3 else f"{1000 + 90 * mass:.1f}",
                    ["Köln", "Malmö", "São Paulo"][(i + k) % 3],
                    labels[k],
                ]
            )
    return path


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def report(name, out="outputs/report"):
    [path] = Path(out).glob(f"*/{name}")
    return json.loads(path.read_text()) if name.endswith(".json") else read_csv(path) if name.endswith(".csv") else path


class Started:
    """`ecc train`, or a search, in a process group of its own, as a terminal's shell would start it.

    It is forked from a server that has imported torch already, which saves several seconds each time.
    """

    def __init__(self, *words, cwd):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(
            [
                "support",
                "ecc.cli.train",
                "ecc.cli.search",
                "ecc.cost.audit",
                "sklearn.datasets",
            ]
        )
        self._log = Path(cwd, f"{uuid.uuid4().hex}.log")
        self._log.touch()
        self._process = context.Process(target=_command, args=(words, cwd, self._log, dict(os.environ)))
        self._process.start()
        self.pid = self._process.pid

    def wait_for(self, text):
        eventually(lambda: text in self._log.read_text() or not self._process.is_alive())
        assert text in self._log.read_text()

    def finish(self):
        """Returns its exit status, and all that it printed."""
        self._process.join(600)
        return self._process.exitcode, self._log.read_text()

    def kill(self):
        self._process.kill()
        self._process.join()


def _command(words, cwd, log, environment):
    os.setsid()
    os.chdir(cwd)
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # tests that run in the background ignore it
    sys.exit(main([*words] if words[0] == "search" else ["train", *words]))


class ThreadLauncher:
    """A launcher for a cluster with room for one task at a time."""

    name = "threads"
    remote = True

    def start(self, supervisors):
        with ThreadPoolExecutor(1) as machine:
            list(machine.map(supervisors, range(supervisors.count)))

    def cancel(self, supervisors):
        pass


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def results(store):
    return {run.folder.name: (run.error_val, run.error_test, run.flops, run.bytes) for run in ecc.stored_runs(store)}
