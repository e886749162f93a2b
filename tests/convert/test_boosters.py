"""Users' LightGBM and XGBoost models, column transformers and skip connections, against the originals' answers."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from support import needs_compiler
from torch import nn

import ecc
from ecc.learners import Integer, Module, Quantised

NUMBERS, CATEGORIES = ["the size", "mass", "floor"], ["plant", "shift"]


def parts(classes, seed):
    random, rows = np.random.RandomState(seed), 500
    frame = pd.DataFrame({"the size": random.randn(rows).round(1), "mass": (900 + 40 * random.randn(rows)).round()})
    frame["plant"] = pd.Categorical(random.choice([*"zyxwvuts"], rows), [*"zyxwvuts"])
    frame["floor"], frame["shift"] = random.randint(1, 5, rows), pd.Categorical(random.choice(["day", "night"], rows))
    blank = random.rand(rows) < 0.15
    signal = (
        frame["the size"] + frame.plant.isin([*"zwt"]) * 2 + (frame.mass - 900) / 50 + blank * 2 + (frame.floor == 3)
    )
    y = np.digitize(signal + 0.3 * random.randn(rows), np.quantile(signal, np.arange(1, classes) / classes))
    frame.loc[blank, "mass"] = np.nan
    return frame.astype({"the size": "float32", "mass": "float32"}).astype({"the size": float, "mass": float}), y


def xgb(**settings):
    return pytest.importorskip("xgboost", reason="needs xgboost").XGBClassifier(n_estimators=12, n_jobs=1, **settings)


def lgbm():
    return lightgbm.LGBMClassifier(n_estimators=12, min_data_per_group=5, cat_smooth=1, verbose=-1, n_jobs=1)


def transformer(encoder, coded=CATEGORIES):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer((encoder, coded), (numbers, NUMBERS[:2]), remainder="passthrough")


MODELS = {
    "lightgbm": lgbm,
    "xgboost": lambda: xgb(enable_categorical=True, max_cat_to_onehot=3),
    "one-hot, linear": lambda: make_pipeline(
        transformer(OneHotEncoder(), [*CATEGORIES, "floor"]), LogisticRegression()
    ),
    "target, linear": lambda: make_pipeline(transformer(TargetEncoder()), MinMaxScaler(), LogisticRegression()),
    "ordinal, forest": lambda: make_pipeline(transformer(OrdinalEncoder()), RandomForestClassifier(5, random_state=0)),
    "one-hot, xgboost": lambda: make_pipeline(transformer(OneHotEncoder(drop="first", handle_unknown="ignore")), xgb()),
    "blanks, boosting": lambda: make_pipeline(
        make_column_transformer((OneHotEncoder(sparse_output=False), CATEGORIES), remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=8),
    ),
}


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_a_fitted_model_gives_its_own_answers_as_stages(name, classes, tmp_path):
    (x, y), (later, truth) = parts(classes, 0), parts(classes, 1)
    model = MODELS[name]().fit(x, y)
    run = ecc.run(FrozenEstimator(model), ecc.data.frame(later.assign(y=truth), "y"), store=tmp_path)
    assert run.result["foreign"] is None
    assert ecc.load(run).predict(x).tolist() == model.predict(x).tolist()
    if "linear" not in name:
        assert len(ecc.load(run).stages.stages) == 1  # the trees read the table's own columns, and pay for no encoding
    assert "agrees with Python" in ecc.export(run, "onnx", tmp_path).notes[-1]


@needs_compiler
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "one-hot, linear"])
def test_a_model_that_is_not_fitted_is_trained_counted_and_exported(name, tmp_path):
    x, y = parts(3, 0)
    data = ecc.data.frame(x.assign(y=np.array(["low", "mid", "top"])[y]), "y")
    for model in (MODELS[name](), Integer(MODELS[name]())):
        run = ecc.run(model, data, store=tmp_path)
        assert run.error_test < 0.35 and run.flops > 0 and "=None" not in run.label
        assert "agrees with Python" in ecc.export(run, out=tmp_path / "c").notes[-1]


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_bare_booster_costs_the_depths_of_its_leaves(library, tmp_path):
    x, y = parts(2, 0)
    x = x[NUMBERS].fillna(0).to_numpy()
    model = (
        lightgbm.LGBMClassifier(n_estimators=7, max_depth=1, verbose=-1) if library == "lightgbm" else xgb(max_depth=1)
    ).fit(x, y)
    booster = model.booster_ if library == "lightgbm" else model.get_booster()
    run = ecc.run(booster, ecc.data.arrays(x, y), store=tmp_path)
    assert run.flops == 2 * model.n_estimators + 2
    np.testing.assert_allclose(
        np.diff(ecc.load(run).decision_function(x))[:, 0], np.diff(np.log(model.predict_proba(x)))[:, 0], atol=1e-4
    )
    with pytest.raises(ecc.EccError, match="knows 2 classes"):
        ecc.run(booster, ecc.data.arrays(x, np.arange(len(x)) % 3), store=tmp_path)


class Skipping(nn.Module):
    def __init__(self, crossing=False):
        super().__init__()
        self.crossing, self.first, self.norm = crossing, nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.inner, self.side = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 2, 1)
        self.pool, self.out = nn.AdaptiveAvgPool2d(2), nn.Linear(24, 10)

    def forward(self, x):
        x = self.first(x).relu()
        inner = self.norm(self.inner(x))
        x = torch.relu(inner + x)
        x = torch.cat([x, self.side(inner if self.crossing else x).relu()], dim=1)
        return self.out(self.pool(x).flatten(1))


@needs_compiler
def test_skip_connections_are_counted_exported_and_turned_into_integers(digits, tmp_path):
    net = Module(Skipping(), max_steps=150, lr=0.03)
    run = ecc.run(net, digits, store=tmp_path)
    by_hand = 256 * (19 + 1) + 256 * 73 + 256 + 256 + 128 * (9 + 1) + 24 * 16 + 490 + 10
    assert run.flops == run.flops_fvcore == by_hand
    assert "agrees with Python" in ecc.export(run, "onnx", tmp_path).notes[-1]
    for variant in (run, *(ecc.run(kind(net), digits, store=tmp_path) for kind in (Quantised, Integer))):
        assert variant.error_test < run.error_test + 0.05 < 0.3
        assert "agrees with Python" in ecc.export(variant, out=tmp_path / "c").notes[-1]


def test_paths_that_cross_are_counted_while_they_run(digits, tmp_path):
    assert (
        "paths that cross"
        in ecc.run(Module(Skipping(True), max_steps=2), ecc.data.digits(per_class=3, val=0.01), store=tmp_path).result[
            "foreign"
        ]
    )
