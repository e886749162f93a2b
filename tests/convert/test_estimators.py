"""A user's estimator gets the labels and the columns that it would get without us."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import blobs

import ecc
from ecc.errors import EccWarning
from ecc.learners import PCA, Estimator, Pipeline, naming

pytestmark = pytest.mark.filterwarnings("error::ecc.errors.EccWarning")


@pytest.fixture
def labels_of(tmp_path):
    """The run of an estimator, and its labels on the test rows as text."""

    def call(estimator, data):
        run = ecc.run(estimator, data, store=tmp_path)
        return run, [data.classes[k] for k in run.scored("test").predicted]

    return call


def texts(labels):
    return [str(label) for label in labels]


def table(labels=(1, 2, 3), rows=240):
    x, y = blobs(0, rows, 3, len(labels), spread=2)
    frame = pd.DataFrame(x.astype(float) * [1, 8, 0.25] + [0, 64, 0], columns=["width", "mass", "heat"])
    return frame.astype(np.float32).astype(float).assign(defect=np.array(labels)[y])


def mixed_table():
    frame = table(("ok", "bad", "worse"))
    k, i = pd.factorize(frame.defect)[0], np.arange(len(frame))
    frame.insert(0, "plant", np.array(["north", "east", "south"])[(k + (i % 4 == 0)) % 3])
    frame.insert(2, "line", np.array([30, 10, 20])[(k + (i % 3 == 0)) % 3])
    frame.loc[::9, "mass"], frame.loc[::11, "plant"] = np.nan, np.nan
    return frame


def split(frame, part):
    return frame.drop(columns="defect").iloc[part.index], frame.defect.iloc[part.index]


@pytest.mark.parametrize(
    ("labels", "key", "from_file"),
    [
        ((1, 2, 3), 1, False),
        ((1, 2, 3), 1, True),
        ((1, 2, 3), "1", True),
        ((10, -1, 2), 10, True),
        (("ok", "bad", "worse"), "ok", True),
        ((True, False), False, False),
        ((True, False), True, True),
    ],
)
def test_a_class_weight_goes_to_the_class_that_it_names(labels, key, from_file, labels_of, tmp_path):
    frame = table(labels)
    frame.to_csv(tmp_path / "parts.csv", index=False)
    read, source = (ecc.data.table, tmp_path / "parts.csv") if from_file else (ecc.data.frame, frame)
    data, weights = read(source, "defect", scale=False), {key: 20}
    theirs = LogisticRegression(solver="newton-cholesky", class_weight={1 if key == "1" else key: 20})
    found = labels_of(clone(theirs).set_params(class_weight=weights), data)[1]
    expected = theirs.fit(*split(frame, data.train))
    assert found == texts(expected.predict(split(frame, data.test)[0]))
    assert weights == {key: 20}


def test_labels_reach_a_search_over_class_weights(labels_of):
    frame = table()
    data = ecc.data.frame(frame, "defect", scale=False)
    search = GridSearchCV(LogisticRegression(solver="newton-cholesky"), {"class_weight": [{1: 20}]}, cv=2)
    expected = clone(search).fit(*split(frame, data.train)).predict(split(frame, data.test)[0])
    assert labels_of(search, data)[1] == texts(expected)


@pytest.mark.parametrize("constant", [1, "1"])
def test_a_label_among_the_settings_may_be_a_number_or_text(constant, labels_of):
    dummy = DummyClassifier(strategy="constant", constant=constant)
    assert set(labels_of(dummy, ecc.data.frame(table(), "defect"))[1]) == {"1"}


class CountsFromZero(GaussianNB):
    def fit(self, X, y):
        if set(y) != set(range(len(set(y)))):
            raise ValueError("Invalid classes")
        return super().fit(X, y)


def test_an_estimator_that_takes_only_class_numbers_gets_those(labels_of):
    data = ecc.data.frame(table(("ok", "bad")), "defect")
    assert labels_of(CountsFromZero(), data)[1] == labels_of(GaussianNB(), data)[1]


def test_a_weight_for_no_class_and_a_regressor_are_refused(labels_of):
    data = ecc.data.frame(table(), "defect")
    with pytest.raises(ecc.EccError, match="LogisticRegression could not be fitted: .*class_weight"):
        labels_of(LogisticRegression(class_weight={0: 20}), data)
    with pytest.raises(ecc.EccError, match="not one of the classes"):
        labels_of(LinearRegression(), data)


@pytest.mark.parametrize("wrap", [lambda fitted: fitted, lambda fitted: make_pipeline(StandardScaler(), fitted)])
def test_a_fitted_estimator_is_warned_of_even_when_its_run_is_reused(wrap, labels_of):
    data = ecc.data.frame(table(), "defect")
    first = labels_of(wrap(GaussianNB()), data)[0]
    with pytest.warns(EccWarning, match="GaussianNB is already fitted.*FrozenEstimator"):
        again = labels_of(wrap(GaussianNB().fit(data.val.x, data.val.y)), data)[0]
    assert again.folder == first.folder


@pytest.mark.parametrize(
    ("wrap", "converts"),
    [
        (FrozenEstimator, True),
        (lambda pipeline: make_pipeline(FrozenEstimator(pipeline[0]), FrozenEstimator(pipeline[1])), True),
        (lambda pipeline: make_pipeline(FrozenEstimator(pipeline[0]), GaussianNB()), True),
        (lambda pipeline: CalibratedClassifierCV(FrozenEstimator(pipeline), cv=2), False),
    ],
    ids=["alone", "steps", "scaler", "calibrated"],
)
@pytest.mark.parametrize("named", [True, False])
def test_a_frozen_estimator_is_measured_as_it_is(wrap, converts, named, labels_of):
    def columns(frame):
        return frame[["heat", "width"]] if named else frame[["width", "mass", "heat"]].to_numpy()

    old, frame = table()[:20], table()[20:]
    theirs = wrap(make_pipeline(StandardScaler(), LogisticRegression()).fit(columns(old), old.defect))
    data = ecc.data.frame(frame, "defect")
    run, found = labels_of(theirs, data)
    x, y = split(frame, data.train)
    assert found == texts(clone(theirs).fit(columns(x), y).predict(columns(split(frame, data.test)[0])))
    assert (run.flops is not None) == converts


@pytest.mark.parametrize("weights", ["uniform", "distance"], ids=["converted", "scores"])
def test_scores_are_in_the_order_of_our_classes_and_not_the_estimators(weights, labels_of):
    frame = table(("9", "10", "100"))
    x, y = frame.drop(columns="defect"), frame.defect
    theirs = KNeighborsClassifier(1 if weights == "uniform" else 5, weights=weights).fit(x[:30], y[:30])
    data = ecc.data.frame(frame, "defect")
    run, found = labels_of(FrozenEstimator(theirs), data)
    assert (data.classes, list(theirs.classes_)) == (("9", "10", "100"), ["10", "100", "9"])
    assert found == list(theirs.predict(x.iloc[data.test.index]))
    if weights == "distance":
        expected = theirs.predict_proba(x.iloc[data.test.index])[:, [2, 0, 1]]
        np.testing.assert_allclose(np.exp(run.scored("test").scores), expected, atol=1e-5)
    else:
        assert list(ecc.load(run).predict(x.iloc[data.test.index])) == found


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        KNeighborsClassifier(),
        RandomForestClassifier(2, random_state=0),
        HistGradientBoostingClassifier(max_iter=2, random_state=0),
    ],
    ids=repr,
)
def test_a_frozen_estimator_is_known_by_its_contents(estimator):
    x, y = blobs()
    first, same, other = (clone(estimator).fit(x[:rows], y[:rows]) for rows in (60, 60, 61))
    same.predict(x)
    learners = [Estimator(FrozenEstimator(fitted)) for fitted in (first, same, pickle.loads(pickle.dumps(same)), other)]
    for name in (naming.identity, naming.label):
        assert name(learners[0]) == name(learners[1]) == name(learners[2]) != name(learners[3])
    assert naming.family(learners[0]) == type(estimator).__name__


def test_a_frozen_estimator_that_does_not_fit_the_data_is_refused(labels_of):
    frame = table()
    x, data = frame.drop(columns="defect"), ecc.data.frame(frame, "defect")
    for columns, y, reason in [
        (x, frame.defect - 1, "classes 0, 1 and 2, but the training rows have 1, 2 and 3"),
        (x.rename(columns={"mass": "weight"}), frame.defect, 'reads "weight", but'),
        (x.to_numpy()[:, :2], frame.defect, "takes 2 columns, and the data has 3"),
    ]:
        with pytest.raises(ecc.EccError, match=reason):
            labels_of(FrozenEstimator(GaussianNB().fit(columns, y)), data)
    with pytest.raises(ecc.EccError, match="not fitted yet"):
        labels_of(FrozenEstimator(GaussianNB()), data)
    with pytest.raises(ecc.EccError, match="takes the data's own columns"):
        Pipeline(PCA(2), FrozenEstimator(GaussianNB().fit(x, frame.defect)))


def test_a_frozen_estimator_that_was_trained_on_other_pixel_values_is_warned_of(digits, labels_of):
    x, y = digits.val.x, digits.val.y
    labels_of(FrozenEstimator(KNeighborsClassifier(1).fit(x, y)), digits)
    with pytest.warns(EccWarning, match=r"data.range=\[0,16\]"):
        labels_of(FrozenEstimator(KNeighborsClassifier(1).fit(16 * x, y)), digits)


def test_frozen_boosting_routes_blanks_in_its_own_way(labels_of):
    frame = table()
    frame.loc[frame.defect == 2, "mass"] = np.nan
    theirs = HistGradientBoostingClassifier(max_iter=3).fit(frame.drop(columns="defect"), frame.defect)
    data = ecc.data.frame(frame, "defect")
    assert labels_of(FrozenEstimator(theirs), data)[1] == texts(theirs.predict(split(frame, data.test)[0]))


def test_an_imputer_gets_the_blanks(labels_of):
    frame = table()
    frame.loc[frame.defect == 2, "heat"] = np.nan
    data = ecc.data.frame(frame, "defect")
    theirs = make_pipeline(SimpleImputer(strategy="constant", fill_value=9), KNeighborsClassifier(1))
    expected = clone(theirs).fit(*split(frame, data.train)).predict(split(frame, data.test)[0])
    assert labels_of(theirs, data)[1] == texts(expected)


def test_any_estimator_gets_a_frame_on_request(labels_of):
    frame = mixed_table().astype({"plant": "category"})
    data, theirs = ecc.data.frame(frame, "defect"), HistGradientBoostingClassifier(max_iter=2)
    expected = clone(theirs).fit(*split(frame, data.train)).predict(split(frame, data.test)[0])
    assert labels_of(Estimator(theirs, raw=True), data)[1] == texts(expected)
    with pytest.raises(ecc.EccError, match="raw=True"):
        labels_of(make_pipeline(FunctionTransformer(lambda rows: rows[["width"]]), GaussianNB()), data)


def test_a_stack_is_an_estimator_before_it_has_a_predict_method():
    assert isinstance(Pipeline(StackingClassifier([("bayes", GaussianNB())])).steps[0], Estimator)


def by_columns(numbers, categories):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), categories),
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    ("numbers", "categories", "dtype"),
    [
        (["width", "mass"], ["plant", "line"], object),
        ([1, 3], [0, 2], object),
        (make_column_selector(dtype_include="number"), make_column_selector(dtype_include=object), object),
        (make_column_selector(dtype_include="number"), make_column_selector(dtype_include="category"), "category"),
    ],
    ids=["names", "places", "objects", "categories"],
)
def test_a_column_transformer_gets_the_tables_own_columns(numbers, categories, dtype, labels_of):
    frame = mixed_table().astype({"plant": dtype, "line": dtype})
    data, theirs = ecc.data.frame(frame, "defect", categorical=["line"]), by_columns(numbers, categories)
    run, _ = labels_of(theirs, data)
    expected = clone(theirs).fit(*split(frame, data.train)).predict_proba(split(frame, data.test)[0])
    np.testing.assert_allclose(softmax(run.scored("test").scores, axis=1), expected, atol=1e-4)


@pytest.mark.parametrize("categorical", [[], ["line"]])
@pytest.mark.parametrize("spell", [int, lambda code: f"00{code}", lambda code: code / 100], ids=["30", "0030", "0.3"])
def test_a_frozen_encoder_gets_its_categories_as_it_learned_them(spell, categorical, labels_of):
    frame = mixed_table()
    frame["line"] = frame.line.map(spell)
    theirs = by_columns(["width", "mass"], ["plant", "line"]).fit(frame.drop(columns="defect"), frame.defect)
    data = ecc.data.frame(frame, "defect", categorical=categorical)
    run, _ = labels_of(FrozenEstimator(theirs), data)
    expected = theirs.predict_proba(split(frame, data.test)[0])
    np.testing.assert_allclose(softmax(run.scored("test").scores, axis=1), expected, atol=1e-4)


def test_dates_and_booleans_keep_their_dtypes(labels_of):
    frame = table()
    frame["made"] = pd.Timestamp("2024-03-04") + pd.to_timedelta(7 * frame.index + frame.defect, "D")
    frame["checked"] = frame.defect == 2
    columns = make_column_transformer(
        (FunctionTransformer(lambda dates: dates.dt.day_of_week.to_frame()), "made"),
        ("passthrough", make_column_selector(dtype_include=bool)),
    )
    data, theirs = ecc.data.frame(frame, "defect"), make_pipeline(columns, LogisticRegression())
    expected = clone(theirs).fit(*split(frame, data.train)).predict_proba(split(frame, data.test)[0])
    np.testing.assert_allclose(np.exp(labels_of(theirs, data)[0].scored("test").scores), expected, atol=1e-4)


def test_a_frozen_encoder_that_knows_no_value_of_a_column_is_warned_of(labels_of):
    frame = mixed_table()
    theirs = by_columns(["width"], ["line"]).fit(frame.drop(columns="defect"), frame.defect)
    with pytest.warns(EccWarning, match='No value of "line"'):
        labels_of(FrozenEstimator(theirs), ecc.data.frame(frame.assign(line=frame.line + 1), "defect"))


def test_a_column_transformer_that_misses_its_columns_says_so(labels_of):
    data = ecc.data.frame(mixed_table(), "defect")
    with pytest.raises(ecc.EccError, match="could not be fitted.*weight"):
        labels_of(by_columns(["weight"], ["plant"]), data)
    with pytest.warns(EccWarning, match="no column of dtype int64"):
        labels_of(by_columns(["width"], make_column_selector(dtype_include="int64")), data)
