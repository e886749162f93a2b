"""Our C against other exporters' on the same models, with the same compiler, flags, rows and timing loop."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

import ecc
from benchmarks.measuring import fastest, table
from ecc.data import Data
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import LDC, LeNet
from ecc.targets import compiler


def by_emlearn(estimator: Any, method: str) -> tuple[str, list[str]]:
    import emlearn

    forest = hasattr(estimator, "estimators_")
    # Its table-driven trees take only 16-bit integers, so they cannot hold the same forest.
    if forest:
        leaf_bits = 8 if estimator.max_depth else 0
        source = emlearn.convert(estimator, method=method, dtype="float", leaf_bits=leaf_bits).save(name="net")
    else:
        source = emlearn.convert(estimator, method=method).save(name="net", inference=[method])
    entry = f"int ecc_predict(const float *x) {{ return net_predict(x, {estimator.n_features_in_}); }}"
    return f"{source}\n{entry}\n", [f"-I{emlearn.includedir}"]


def by_m2cgen(estimator: Any) -> tuple[str, list[str]]:
    import m2cgen

    d = estimator.n_features_in_
    entry = f"""int ecc_predict(const float *x) {{
        double in[{d}], out[10]; int best = 0;
        for (int i = 0; i < {d}; i++) in[i] = x[i];
        score(in, out);
        for (int k = 1; k < 10; k++) if (out[k] > out[best]) best = k;
        return best; }}"""
    return f"{m2cgen.export_to_c(estimator)}\n{entry}\n", []


def timed(files: dict[str, str], flags: list[str], x: np.ndarray) -> tuple[float, np.ndarray]:
    with compiler.compiled(files, flags=[*compiler.fast_flags(), *flags]) as program:
        return min(program.microseconds(x) for _ in range(3)), program.labels(x)


def rows(data: Data, store: Path) -> Iterator[tuple[str, ...]]:
    import onnxruntime

    x = data.test.x

    def row(name: str, peer: str, ours: tuple[float, np.ndarray], theirs: tuple[float, np.ndarray]) -> tuple[str, ...]:
        return (
            name,
            peer,
            f"{ours[0]:.3g}",
            f"{theirs[0]:.3g}",
            f"{theirs[0] / ours[0]:.1f}×",
            f"{(ours[1] == theirs[1]).mean():.2%}",
        )

    estimators = {
        "Forest of 10, depth 6": RandomForestClassifier(10, max_depth=6, random_state=0),
        "Forest of 10": RandomForestClassifier(10, random_state=0),
        "Forest of 100": RandomForestClassifier(100, random_state=0),
        "MLP, 64 hidden units": MLPClassifier([64], max_iter=30, random_state=0),
    }
    for name, estimator in estimators.items():
        ours = timed(sources(ecc.load(ecc.run(estimator, data, store=store))), [], x)
        fitted = clone(estimator).fit(data.train.x.astype(float), data.train.y)
        forest = name.startswith("Forest")
        peers = {"emlearn": by_emlearn(fitted, "inline" if forest else "loadable")}
        if forest and len(fitted) <= 10:  # it has no MLP, and its larger forests are slow to compile
            peers["m2cgen"] = by_m2cgen(fitted)
        for peer, (source, flags) in peers.items():
            yield row(name, peer, ours, timed({"model.c": source}, flags, x))

    for name, learner in (("`lenet`", LeNet()), ("`ldc`", LDC())):
        model = ecc.load(ecc.run(learner, data, store=store))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(to_onnx(model), options)
        feeds = [{"features": sample[None]} for sample in x]
        seconds, scores = fastest(lambda: [session.run(["scores"], feed)[0][0] for feed in feeds])  # noqa: B023
        yield row(
            name,
            "onnxruntime, from Python",
            timed(sources(model), [], x),
            (1e6 * seconds / len(x), np.argmax(scores, axis=1)),
        )


def main() -> None:
    sys.setrecursionlimit(10_000)  # m2cgen recurses over the trees
    with TemporaryDirectory() as store, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        header = "Model", "Peer", "Ours, µs", "Theirs, µs", "Speed-up", "Same labels"
        table(f"One USPS row at a time, on {compiler.machine()}.", header, rows(ecc.data.usps(val=0), Path(store)))
