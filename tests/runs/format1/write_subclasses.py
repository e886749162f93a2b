"""How subclasses/ was made, with the code of commit 78b73c9: runs whose classes split, and so use `Maxima`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import ecc
from ecc.learners import Integer, Perceptron, Poly

HERE = Path(__file__).parent

if __name__ == "__main__":
    x = np.random.RandomState(0).randn(200, 2)
    data = replace(ecc.data.arrays(x, (x[:, 0] * x[:, 1] > 0).astype(int)), source={})
    learner = Perceptron(Poly(degree=1), subclasses=2, epochs=6)
    for either in (learner, Integer(learner)):
        ecc.run(either, data, store=HERE / "subclasses")
