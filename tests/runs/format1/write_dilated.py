"""How dilated/ was made, with the code of version 0.2.0: runs that use the counts of dilated kernels."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import ecc
from ecc.learners import Dilated, Integer, Pipeline, Ridge

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))

if __name__ == "__main__":
    from recordings import machine_log

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        machine_log(machines=5, seconds=1).drop(columns="az").to_csv(path, index=False)
        log = ecc.data.signal(path, "state", window=16, hop=16, group="machine")
    store = HERE / "dilated"
    learner = Pipeline(Dilated(pool=1000, m=20), Ridge())
    for either in (learner, Integer(learner)):
        ecc.run(either, replace(log, source={}, streams=()), store=store)
    for rows in [*store.glob("*/.guard-*"), *store.glob("*/.val-*"), *store.glob("*/.used-*")]:
        rows.unlink()
