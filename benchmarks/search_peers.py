"""What a user would try in place of `ecc search`: random LightGBM settings, and FLAML."""

import time
from typing import Any

import joblib
import numpy as np

from ecc.data import Data

MOST_TREES = 2600
Prefixes = dict[str, np.ndarray]  # a value for each number of rounds


def random_lightgbm(data: Data, seconds: float, limits: list[dict[str, float]]) -> list[float | None]:
    """Returns, for each limit, the test error of the best on validation rows. Every prefix is a candidate.

    The settings do not depend on the limit, so one search serves them all. Test rows are scored off the clock.
    """
    cores = joblib.cpu_count()
    x = _ordered(data)
    by_core = joblib.Parallel(cores)(joblib.delayed(_try)(data, x, seconds, seed) for seed in range(cores))
    tried = [attempt for attempts in by_core for attempt in attempts]
    return [_test_error_of_the_best(tried, limit, x["test"], data.test.y) for limit in limits]


def _test_error_of_the_best(
    tried: list[tuple[Any, Prefixes]], limit: dict[str, float], x: np.ndarray, y: np.ndarray
) -> float | None:
    fitting = [
        (prefixes["error"][last], prefixes["flops"][last], number, last)
        for number, (_, prefixes) in enumerate(tried)
        for last in range(len(prefixes["error"]))
        if all(prefixes[name][last] <= most for name, most in limit.items())
    ]
    if not fitting:
        return None
    *_, number, last = min(fitting)
    booster, _ = tried[number]
    scores = booster.predict(x, num_iteration=last + 1, raw_score=True)
    answers = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
    return float((answers != y).mean())


def _ordered(data: Data) -> dict[str, np.ndarray]:
    """Returns each part's rows with every category as its mean label, so that one comparison splits them."""
    x = {part: getattr(data, part).x.copy() for part in ("train", "val", "test")}
    for place, column in enumerate(data.schema.columns):
        if column.categories:
            codes = data.train.x[:, place].astype(int)
            size = len(column.categories) + 1
            label_sums = np.bincount(codes, data.train.y, size) + data.train.y.mean()
            means = label_sums / (np.bincount(codes, None, size) + 1)
            for rows in x.values():
                rows[:, place] = means[rows[:, place].astype(int)]
    return x


def _try(data: Data, x: dict[str, np.ndarray], seconds: float, seed: int) -> list[tuple[Any, Prefixes]]:
    """Trains boosters with random settings on one core, until the seconds are up."""
    import lightgbm

    random = np.random.RandomState(seed)
    end = time.monotonic() + seconds
    classes = len(data.classes)
    rows = lightgbm.Dataset(x["train"], data.train.y, params={"feature_pre_filter": False, "verbose": -1})
    task = {"objective": "multiclass", "num_class": classes} if classes > 2 else {"objective": "binary"}

    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    tried = []
    while time.monotonic() < end:
        settings = {
            "num_leaves": round(between(2, 128)),
            "learning_rate": between(0.03, 1),
            "min_data_in_leaf": round(between(2, 64)),
            "lambda_l2": between(0.01, 30),
            "feature_fraction": random.uniform(0.4, 1),
            "num_threads": 1,
            "verbose": -1,
        }
        rounds = min(round(between(20, 400)), MOST_TREES // classes)
        booster = lightgbm.train(settings | task, rows, rounds)
        tried.append((booster, _prefixes(booster, x["val"], data.val.y, classes)))
    return tried


def _prefixes(booster: Any, x: np.ndarray, y: np.ndarray, classes: int) -> Prefixes:
    """Returns each prefix's error, FLOPs and bytes, counted as docs/counting.md counts trees."""
    per_round = booster.num_model_per_iteration()
    trees = [dict(_leaves(tree["tree_structure"], 0)) for tree in booster.dump_model()["tree_info"]]
    tables = [np.array([tree[leaf] for leaf in range(len(tree))]) for tree in trees]  # each leaf's value and depth
    reached = booster.predict(x, pred_leaf=True, num_threads=1).T
    values = np.stack([table[leaves, 0] for table, leaves in zip(tables, reached)])
    scores = values.reshape(-1, per_round, len(x)).cumsum(axis=0)
    answers = scores[:, 0] > 0 if per_round == 1 else scores.argmax(axis=1)
    flops = np.cumsum([table[leaves, 1].mean() + 1 for table, leaves in zip(tables, reached)]) + classes

    tree_count = np.arange(1, len(trees) + 1)
    leaf_count = np.cumsum([len(tree) for tree in trees])
    link = np.select([leaf_count <= 128, leaf_count <= 32_768], [1, 2], 4)
    size = (leaf_count - tree_count) * (5 + 2 * link) + 4 * leaf_count + tree_count * (link + 1) + 4 * classes
    round_ends = slice(per_round - 1, None, per_round)
    return {"error": (answers != y).mean(axis=1), "flops": flops[round_ends], "bytes": size[round_ends]}


def _leaves(node: dict[str, Any], depth: int) -> list[tuple[int, tuple[float, int]]]:
    """Returns the number of each leaf under a node, with its value and its depth."""
    if "leaf_value" in node:
        return [(node.get("leaf_index", 0), (node["leaf_value"], depth))]
    return _leaves(node["left_child"], depth + 1) + _leaves(node["right_child"], depth + 1)


def flaml(data: Data, seconds: float) -> float:
    """Returns FLAML's test error. It gets the validation rows too, splits them its own way, and refits on all."""
    import pandas as pd
    from flaml import AutoML

    x = pd.DataFrame(np.concatenate([data.train.x, data.val.x, data.test.x])).add_prefix("x")
    x = x.astype({f"x{i}": int for i, column in enumerate(data.schema.columns) if column.categories})
    x = x.astype(dict.fromkeys(x.select_dtypes(int), "category"))
    y = np.concatenate([data.train.y, data.val.y])
    automl = AutoML()
    automl.fit(x[: len(y)], y, task="classification", metric="accuracy", time_budget=seconds, seed=0, verbose=0)
    return float((automl.predict(x[len(y) :]) != data.test.y).mean())
