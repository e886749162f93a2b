from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import ecc
from ecc.execution import load
from ecc.execution.pool import InProcessPool, Lost
from ecc.searches import interface, time_budget
from ecc.searches.context import TrialContext


@pytest.fixture(scope="session")
def rings():
    """Makes rows of five columns, whose class is the ring around the origin that their first two lie in."""

    def make(rows=1500, classes=3):
        random = np.random.RandomState(0)
        x = random.randn(rows, 5)
        radius = np.hypot(x[:, 0], x[:, 1]) + 0.1 * random.randn(rows)
        return x, np.digitize(radius, np.quantile(radius, np.arange(1, classes) / classes))

    return make


@pytest.fixture(scope="session")
def data(rings):
    return ecc.data.arrays(*rings(), val=0.3)


@dataclass(frozen=True)
class GivenTask:
    kind: str  # its class's name
    start: float
    deadline: float


class PretendClock:
    """Stands still, but for the seconds that each task is said to need."""

    def __init__(self, needed):
        self.needed = needed
        self.now = 0.0
        self.tasks = []

    def monotonic(self):
        return self.now


@pytest.fixture
def busy(monkeypatch):
    """Gives the next search one worker and a pretend clock. Call it with each task's seconds, by the task's number."""

    def start(needed):
        clock = PretendClock(needed)

        class TimedPool(InProcessPool):
            def share(self, inputs):
                self.shared = inputs
                self.state = TrialContext(inputs, torch.device("cpu"))

            def give(self, task, done, seconds):
                needed = clock.needed(len(clock.tasks))
                clock.tasks.append(GivenTask(type(task.keywords["task"]).__name__, clock.now, clock.now + seconds))
                clock.now += min(needed, seconds)
                if needed <= seconds:
                    done(replace(task(self.state, seconds=None), seconds=needed))
                else:
                    done(Lost(overran=True, seconds=0))

        monkeypatch.setattr(load, "slowness", lambda: 1.0)
        monkeypatch.setattr(time_budget, "time", clock)
        monkeypatch.setattr(interface, "_pool", lambda *_: nullcontext(TimedPool(None)))
        return clock

    return start
