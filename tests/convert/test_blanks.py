"""A frozen model keeps its own way with blanks, even if the rows that it is measured on have none."""

import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support import STRICT_C, needs_compiler, read_csv

import ecc
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import LDC, Ensemble, Estimator, Integer
from ecc.targets import compiler

NUMBERS = ["size", "mass", "count"]


def parts(seed, blank=None, categories=False, rows=400):
    """Gives rows and labels. A quarter of each number is `blank`, if that is given, and that tells of the class."""
    random = np.random.RandomState(seed)
    x = np.stack([random.randn(rows), random.randn(rows) + 0.5, random.choice([-3, -2, -1, 1, 2, 3], rows)], axis=1)
    gone = random.rand(rows, 3) < (0 if blank is None else 0.25)
    plant = random.randint(4, size=rows)
    signal = np.where(gone, [2, -2, 3], x).sum(axis=1) + categories * 2 * (plant % 2 == 0)
    frame = pd.DataFrame(np.where(gone, blank or 0, x).astype(np.float32).astype(float), columns=NUMBERS)
    if categories:
        frame["plant"] = pd.Categorical.from_codes(plant, [*"zyxw"])
    return frame, np.digitize(signal, [-0.5, 2])


def xgb(**settings):
    xgboost = pytest.importorskip("xgboost", reason="needs xgboost")
    return xgboost.XGBClassifier(**{"n_estimators": 8, "max_depth": 4, "n_jobs": 1} | settings)


def lgbm(**settings):
    return lightgbm.LGBMClassifier(n_estimators=8, num_leaves=12, verbose=-1, n_jobs=1, **settings)


def encoded(model):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["plant"]), remainder="passthrough"), model)


def partly_imputed():
    return make_pipeline(
        make_column_transformer(
            (SimpleImputer(fill_value=2, strategy="constant"), NUMBERS), (OneHotEncoder(), ["plant"])
        ),
        LogisticRegression(),
    )


# The model, what stands for a blank in its training rows, and whether it has a column of categories.
MODELS = {
    "lightgbm": (lgbm, np.nan, False),
    "lightgbm that met no blank": (lgbm, None, False),
    "lightgbm with categories": (lgbm, np.nan, True),
    "zero_as_missing": (lambda: lgbm(zero_as_missing=True), 0, False),
    "zero_as_missing with categories": (lambda: lgbm(zero_as_missing=True), 0, True),
    "zero_as_missing, one-hot": (lambda: encoded(lgbm(zero_as_missing=True)), 0, True),
    "xgboost": (xgb, np.nan, False),
    "missing=-999": (lambda: xgb(missing=-999), -999, False),
    "missing=0 with categories": (lambda: xgb(missing=0, enable_categorical=True), 0, True),
    "imputed -999": (
        lambda: make_pipeline(SimpleImputer(strategy="constant", fill_value=-999), xgb(missing=-999)),
        np.nan,
        False,
    ),
    "tree": (lambda: DecisionTreeClassifier(max_depth=5, random_state=0), np.nan, False),
    "scaled forest": (
        lambda: make_pipeline(StandardScaler(), RandomForestClassifier(3, random_state=0)),
        np.nan,
        False,
    ),
    "histogram": (lambda: HistGradientBoostingClassifier(max_iter=6), np.nan, False),
    "imputer, linear": (partly_imputed, np.nan, True),
}


def measured(learner, categories, store):
    x, y = parts(1, None, categories)
    with warnings.catch_warnings(action="ignore"):
        run = ecc.run(learner, ecc.data.frame(x.assign(y=y), "y"), store=store)
    assert run.result["foreign"] is None
    return run


def later_rows(blank, categories):
    """Gives rows with NaN, and rows with what stood for a blank in training."""
    return pd.concat([parts(2, np.nan, categories, 150)[0], parts(3, blank, categories, 150)[0]], ignore_index=True)


def exported_labels(model, frame):
    """Gives the labels from C and from ONNX."""
    x = frame[NUMBERS].to_numpy(np.float32)
    if "plant" in frame:
        codes = [model.schema.columns[3].categories.index(name) for name in frame.plant]
        x = np.column_stack([x, codes]).astype(np.float32)
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        return [program.labels(x).tolist(), checking.onnx_answers(to_onnx(model), x)[0].tolist()]


@needs_compiler
@pytest.mark.parametrize("name", MODELS)
def test_later_rows_with_blanks_get_the_frozen_models_own_labels(name, tmp_path):
    make, blank, categories = MODELS[name]
    fitted, later = make().fit(*parts(0, blank, categories)), later_rows(blank, categories)
    model, expected = ecc.load(measured(FrozenEstimator(fitted), categories, tmp_path)), fitted.predict(later).tolist()
    assert model.predict(later).tolist() == expected
    assert exported_labels(model, later) == [expected] * 2


@needs_compiler
@pytest.mark.parametrize("name", ["xgboost", "missing=-999", "zero_as_missing with categories"])
def test_in_integers_they_do_too(name, tmp_path):
    make, blank, categories = MODELS[name]
    fitted, later = make().fit(*parts(0, blank, categories)), later_rows(blank, categories)
    model = ecc.load(measured(Integer(FrozenEstimator(fitted)), categories, tmp_path))
    labels = model.predict(later)
    assert (labels != fitted.predict(later)).sum() <= 3  # leaves are rounded
    assert exported_labels(model, later) == [labels.tolist()] * 2


def test_predict_gives_a_bare_boosters_labels_for_empty_cells(cli):
    fitted, later = lgbm().fit(*parts(0, np.nan)), later_rows(np.nan, False)
    later.assign(note="x").to_csv("later.csv", index=False)
    printed = cli(
        "predict", f"run={measured(fitted.booster_, False, 'runs').folder}", "input=later.csv", "output=out.csv"
    )
    assert "median" not in printed
    assert [int(row["prediction"]) for row in read_csv("out.csv")] == fitted.predict(later).tolist()


@needs_compiler
@pytest.mark.parametrize("wrap", [lambda whole: whole, Integer], ids=["float", "int"])
def test_beside_a_member_that_takes_no_blanks_the_exports_still_agree(wrap, tmp_path):
    booster = Estimator(FrozenEstimator(xgb(missing=-999).fit(*parts(0, -999))))
    model, later = ecc.load(measured(wrap(Ensemble([booster, LDC()])), False, tmp_path)), later_rows(-999, False)
    with warnings.catch_warnings(action="ignore"):
        assert exported_labels(model, later) == [model.predict(later).tolist()] * 2


def test_a_model_that_refuses_blanks_still_gets_medians(tmp_path):
    model = ecc.load(measured(FrozenEstimator(LogisticRegression().fit(*parts(0))), False, tmp_path))
    with pytest.warns(ecc.errors.EccWarning, match="filled with its median"):
        model.predict(later_rows(np.nan, False))


def test_xgboost_with_categories_and_early_stopping_converts(tmp_path):
    fitted = xgb(n_estimators=60, learning_rate=1, enable_categorical=True, early_stopping_rounds=3)
    fitted.fit(*parts(0, np.nan, True), eval_set=[parts(4, np.nan, True)], verbose=False)
    assert fitted.best_iteration + 1 < fitted.get_booster().num_boosted_rounds()
    later = later_rows(np.nan, True)
    model = ecc.load(measured(FrozenEstimator(fitted), True, tmp_path))
    assert model.predict(later).tolist() == fitted.predict(later).tolist()
