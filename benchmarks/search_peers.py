"""What a user would try in place of `ecc search`: random LightGBM settings, and FLAML."""

import time
from typing import Any

import joblib
import numpy as np

from ecc.data import Data

MOST_TREES = 2600
Prefixes = dict[str, np.ndarray]  # a value for each number of rounds


def random_lightgbm(data: Data, seconds: float, limits: list[dict[str, float]]) -> list[float | None]:
    """For each limit, the test error of the best on validation rows. Every prefix of the rounds is a candidate.

    The settings do not depend on the limit, so one search serves them all. Test rows are scored off the clock.
    """
    cores, x = joblib.cpu_count(), _ordered(data)
    tried = sum(joblib.Parallel(cores)(joblib.delayed(_try)(data, x, seconds, seed) for seed in range(cores)), [])
    errors: list[float | None] = []
    for limit in limits:
        fitting = [
            (own["error"][k], own["flops"][k], i, k)
            for i, (_, own) in enumerate(tried)
            for k in range(len(own["error"]))
            if all(own[name][k] <= most for name, most in limit.items())
        ]
        if not fitting:
            errors.append(None)
            continue
        *_, i, k = min(fitting)
        scores = tried[i][0].predict(x["test"], num_iteration=k + 1, raw_score=True)
        errors.append(float(((scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)) != data.test.y).mean()))
    return errors


def _ordered(data: Data) -> dict[str, np.ndarray]:
    """Each category as its mean label, so that one comparison splits them."""
    x = {part: getattr(data, part).x.copy() for part in ("train", "val", "test")}
    for i, column in enumerate(data.schema.columns):
        if column.categories:
            codes, size = data.train.x[:, i].astype(int), len(column.categories) + 1
            means = (np.bincount(codes, data.train.y, size) + data.train.y.mean()) / (
                np.bincount(codes, None, size) + 1
            )
            for own in x.values():
                own[:, i] = means[own[:, i].astype(int)]
    return x


def _try(data: Data, x: dict[str, np.ndarray], seconds: float, seed: int) -> list[tuple[Any, Prefixes]]:
    import lightgbm

    random, end, classes, tried = np.random.RandomState(seed), time.monotonic() + seconds, len(data.classes), []
    rows = lightgbm.Dataset(x["train"], data.train.y, params={"feature_pre_filter": False, "verbose": -1})

    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    while time.monotonic() < end:
        settings = {"num_leaves": round(between(2, 128)), "learning_rate": between(0.03, 1), "num_threads": 1}
        settings |= {"min_data_in_leaf": round(between(2, 64)), "lambda_l2": between(0.01, 30), "verbose": -1}
        settings |= {"feature_fraction": random.uniform(0.4, 1), "objective": "binary"}
        settings |= {"objective": "multiclass", "num_class": classes} if classes > 2 else {}
        rounds = min(round(between(20, 400)), MOST_TREES // classes)
        booster = lightgbm.train(settings, rows, rounds)
        tried.append((booster, _prefixes(booster, x["val"], data.val.y, classes)))
    return tried


def _prefixes(booster: Any, x: np.ndarray, y: np.ndarray, classes: int) -> Prefixes:
    """Counted as docs/counting.md counts trees."""
    leaves, each = booster.predict(x, pred_leaf=True, num_threads=1), booster.num_model_per_iteration()
    trees = [dict(_leaves(tree["tree_structure"], 0)) for tree in booster.dump_model()["tree_info"]]
    tables = [np.array([tree[leaf] for leaf in range(len(tree))]) for tree in trees]
    values = np.stack([table[own, 0] for table, own in zip(tables, leaves.T)]).reshape(-1, each, len(x)).cumsum(axis=0)
    flops = np.cumsum([table[own, 1].mean() + 1 for table, own in zip(tables, leaves.T)]) + classes
    outputs, count = np.cumsum([*map(len, trees)]), np.arange(1, len(trees) + 1)
    link = np.select([outputs <= 128, outputs <= 32_768], [1, 2], 4)
    size = (outputs - count) * (5 + 2 * link) + 4 * outputs + count * (link + 1) + 4 * classes
    error = ((values[:, 0] > 0 if each == 1 else values.argmax(axis=1)) != y).mean(axis=1)
    return {"error": error, "flops": flops[each - 1 :: each], "bytes": size[each - 1 :: each]}


def _leaves(node: dict[str, Any], depth: int) -> list[tuple[int, tuple[float, int]]]:
    if "leaf_value" in node:
        return [(node.get("leaf_index", 0), (node["leaf_value"], depth))]
    return _leaves(node["left_child"], depth + 1) + _leaves(node["right_child"], depth + 1)


def flaml(data: Data, seconds: float) -> float:
    """Its test error. It gets the validation rows too, splits them its own way, and refits on all of them."""
    import pandas as pd
    from flaml import AutoML

    x = pd.DataFrame(np.concatenate([data.train.x, data.val.x, data.test.x])).add_prefix("x")
    x = x.astype({f"x{i}": int for i, column in enumerate(data.schema.columns) if column.categories})
    x = x.astype(dict.fromkeys(x.select_dtypes(int), "category"))
    y, automl = np.concatenate([data.train.y, data.val.y]), AutoML()
    automl.fit(x[: len(y)], y, task="classification", metric="accuracy", time_budget=seconds, seed=0, verbose=0)
    return float((automl.predict(x[len(y) :]) != data.test.y).mean())
