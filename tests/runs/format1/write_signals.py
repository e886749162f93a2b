"""How signals/ was made, with the code of commit 78b73c9: runs that use the signal stages and `Parallel`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from torch import nn

import ecc
from ecc.learners import LDC, MFCC, Integer, Module, Pipeline, Spectrum, WindowStatistics

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))


class Skipping(nn.Module):
    """A padded convolution along time, with a skip connection around it."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3, padding=1)
        self.pool = nn.MaxPool1d(8)
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.pool(x + self.conv(x).relu()).flatten(1))


if __name__ == "__main__":
    from recordings import machine_log

    with tempfile.TemporaryDirectory() as folder:
        machine_log(machines=5, seconds=1).drop(columns="az").to_csv(Path(folder, "log.csv"), index=False)
        log = ecc.data.signal(Path(folder, "log.csv"), "state", window=16, hop=16, group="machine")
    for learner in (
        Pipeline(WindowStatistics(), LDC()),
        Pipeline(Spectrum(bands=2, frame=8), LDC()),
        Pipeline(MFCC(bands=2, frame=8, m=2), LDC()),
        Module(Skipping()),
    ):
        for either in (learner, Integer(learner)):
            ecc.run(either, replace(log, source={}), store=HERE / "signals")
