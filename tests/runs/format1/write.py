"""How the runs beside this file were made: small models of synthetic rows that between them use every stage."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import ecc
from ecc import learners

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))

if __name__ == "__main__":
    from support import blobs, write_table

    table = replace(ecc.data.table(write_table(HERE / "parts.csv", rows=60), "defect"), source={})
    cheap = learners.ExtraTrees(4, lead=2), learners.SVC(C=3)
    for learner in (
        learners.Cascade(cheap),
        learners.Ensemble([learners.QDC(one_vs_rest=True), learners.Boosted(rounds=3, lead=2), learners.KNN(3)]),
        learners.Pipeline(learners.Selection(2), learners.KAESA()),
        learners.Perceptron(learners.AdditivePoly(2, normalised=True)),
    ):
        ecc.run(learner, table, store=HERE / "store")
    x, y = blobs(0, 60, 64)
    np.savez(HERE / "images.npz", x=x.reshape(60, 8, 8), y=y)
    small = learners.Pipeline(learners.Pooling(), learners.ConvNet((4,), first=3, hidden=4))
    ecc.run(learners.Quantised(small), replace(ecc.data.table(HERE / "images.npz"), source={}), store=HERE / "store")
