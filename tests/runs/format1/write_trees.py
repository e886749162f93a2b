"""How trees/ was made: runs that use `MarkBlanks` and `Expand`, which came after commit 78b73c9."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import ecc
from ecc.learners import LDC, Ensemble, Estimator, Integer, Tree

HERE = Path(__file__).parent

if __name__ == "__main__":
    random = np.random.RandomState(0)
    normal, noise = random.randn(2, 150)
    columns = {
        "amount": np.exp(6 * normal),
        "count": np.where(normal > 0.5, 0, noise),
        "y": np.digitize(normal, [-1, 0]),
    }
    data = replace(ecc.data.frame(pd.DataFrame(columns), "y"), source={})
    booster = Estimator(LGBMClassifier(n_estimators=2, num_leaves=3, zero_as_missing=True, verbose=-1))
    for learner in (booster, Integer(Ensemble([booster, Tree(leaves=4), LDC()]))):
        ecc.run(learner, data, store=HERE / "trees")
