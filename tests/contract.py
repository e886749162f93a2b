"""Every model in conf/model, and some settings that bring in other stages."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from support import ROOT, blobs, configured

import ecc
from ecc.learners.traits import traits_of
from ecc.targets.target import Target

# The ensemble's own members take a minute here. They run in the frontier experiment's test.
MEMBERS = [("SVC", {}), ("ExtraTrees", {"trees": 16}), ("Boosted", {"rounds": 4, "lead": 6}), ("MLP", {"dropout": 0.1})]
SMALLER = {
    "ensemble": {"model__members": [{"_target_": f"ecc.learners.{kind}", **settings} for kind, settings in MEMBERS]}
}
NAMES = sorted(path.stem for path in (ROOT / "conf/model").glob("*.yaml") if path.stem != "file")  # which has own tests
ONE_CLASS = [{"model": name} for name in NAMES if traits_of(configured(model=name)).one_class]
ONE_CLASS_VARIANTS = [{"model": "pca_residual", "model__components": 2}]  # two matrices beside a skip connection
MODELS = [{"model": name, **SMALLER.get(name, {})} for name in NAMES if {"model": name} not in ONE_CLASS]
VARIANTS = [
    {"model": "qdc", "model__one_vs_rest": True, "features": "pca"},
    {"model": "ldc", "features": "prototypes", "features__selection": "forward"},
    {"model": "qdc", "features": "prototypes", "features__selection": "kmeans"},
    {"model": "knnc", "model__k": 3, "features": "select", "features__m": 30},
    {"model": "kaesa", "model__k": 3, "features": "pca", "features__m": 8},
    {"model": "svc", "kernel": "additive_poly", "kernel__degree": 2, "kernel__normalised": True},
    {"model": "svc", "kernel": "complete_poly", "kernel__degree": 2, "model__virtual": True},
    {"model": "svc", "model__pairs": True},
    {"model": "svc", "kernel": "poly", "kernel__degree": 1, "model__C": 1000},
    {"model": "perceptron", "kernel": "mahalanobis", "model__subclasses": 2, "model__update": "offenders"},
    {
        "model": "perceptron",
        "kernel__degree": 5,
        "kernel__normalised": True,
        "model__budget": 80,
        "model__epochs": 2,
        "model__average": True,
    },
    {"model": "reduced", "kernel": "poly", "kernel__scale": "auto"},
    {"model": "boosted", "model__lead": 3, "model__rounds": 10},
    {"model": "extra_trees", "model__lead": 3, "augment": 2},
    {"model": "mlp", "model__prune": 0.7, "model__hidden": [32, 16], "features": "pool", "bits": 8},
    {"model": "convnet", "model__depthwise": True, "model__channels": [8, 24], "model__strides": [1, 2]},
    {"model": "convnet", "model__blocks": [1, 0], "model__over_image": "mean", "model__crops": 0.1, "model__epochs": 9},
    {"model": "lenet", "bits": 8},
    {"model": "svc", "bits": 8},
]
FLOAT_ROUTINE = re.compile(r"__aeabi_([fd]|c[fd]|u?[il]2[fd])|__\w*[sd]f|(exp|sqrt|tanh|pow|log|log10)f?$")


def strictly(target):
    found = Target.of(target)
    return replace(found, flags=(*found.flags, "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"))


def named(values):
    return "-".join(str(value) for value in values.values() if not isinstance(value, list))


def mixed_table(normal=None):
    """With blanks, a category, and columns of very different sizes."""
    x, y = blobs(2, 200, 3, spread=0.3)
    frame = pd.DataFrame(x * [1, 90, 0.01] + [0, 1000, 0]).assign(
        plant=np.array([*"abc"])[(y + (x[:, 0] > 0)) % 3], y=y
    )
    frame.loc[::17, 1] = np.nan
    return ecc.data.frame(frame, "y", normal=normal)
