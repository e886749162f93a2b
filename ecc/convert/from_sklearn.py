"""A fitted scikit-learn estimator as stages. The caller checks that they predict the same."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ecc.convert import sklearn_private
from ecc.convert.checking import Unconvertible
from ecc.convert.columnwise import SCALERS, SELECTORS, Scaling, before_steps
from ecc.convert.from_boosters import WRAPPERS, BoosterTrees, blank_marker
from ecc.convert.parts import kind_of
from ecc.convert.trees import arrays
from ecc.convert.trees.arrays import SklearnTree
from ecc.stages import (
    Activation,
    Affine,
    Chain,
    Forest,
    Neighbours,
    Select,
    SparseAffine,
    Stage,
    SumSquares,
)
from ecc.stages.centring import centring
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.kernels import FittedKernel
from ecc.stages.search import distance_products
from ecc.stages.trees import Walker

LINEAR = (
    "LogisticRegression LogisticRegressionCV LinearSVC RidgeClassifier RidgeClassifierCV SGDClassifier Perceptron "
    "PassiveAggressiveClassifier LinearDiscriminantAnalysis"
).split()
TREES = (
    "DecisionTreeClassifier ExtraTreeClassifier RandomForestClassifier ExtraTreesClassifier "
    "GradientBoostingClassifier HistGradientBoostingClassifier"
).split() + list(WRAPPERS)
FEWEST_FOR_EARLY_EXIT = 15  # trees; in a smaller forest the test costs more than it saves
EARLY_EXIT_AFTER = 0.7  # of the trees

# Rewrites trees so that they read an earlier input. It is given the precision at which they compare.
Moving = Callable[[Sequence[SklearnTree], type], Sequence[SklearnTree]]


def selection(places: list[int], among: int) -> list[Stage]:
    """Returns a stage that picks these places out of `among` values, or none if it would change nothing."""
    return [] if places == list(range(among)) else [Select(torch.tensor(places))]


def step_stages(parts: list[Any], blanks: bool = False) -> Chain:
    """Converts a model's steps. Only trees may meet `blanks`; without any, an imputer does nothing."""
    *steps, last = [part for part in parts if not _only_fills_blanks(part)]
    if kind_of(last) not in TREES:
        return Chain([*map(_step, [*steps, last])])
    if (marker := blank_marker(last)) is not None:
        trees = tree_stages(last, lambda unmoved, precision: unmoved, blanks=True)
        width = last.n_features_in_
        return Chain([*map(_step, steps), *marking(trees, marker, range(width), width), trees])
    absorbed: list[Any] = []
    while steps and kind_of(steps[-1]) in (*SCALERS, *SELECTORS):
        absorbed.insert(0, steps.pop())
    trees = tree_stages(last, lambda unmoved, precision: before_steps(unmoved, absorbed, precision), blanks)
    return Chain([*map(_step, steps), trees])


def marking(trees: Walker, marker: float, columns: Iterable[int], size: int) -> list[Stage]:
    """Gives what turns `marker` into a blank, in those of the `columns` that the trees compare."""
    compared = sorted(set(columns) & set(trees.nodes.feature[trees.nodes.numeric].tolist()))
    return [MarkBlanks(torch.tensor(compared), marker, size)] if compared else []


def _step(model: Any) -> Stage:
    match kind := kind_of(model):
        case _ if kind in SCALERS:
            return Scaling.of(model).stage()
        case "PCA":
            axes = model.components_ / (np.sqrt(model.explained_variance_)[:, None] if model.whiten else 1)
            return Affine(_tensor(axes), _tensor(-axes @ model.mean_))
        case _ if kind in SELECTORS:
            return Select(torch.from_numpy(model.get_support(indices=True)))
        case _ if kind in LINEAR:
            return _scores(np.atleast_2d(_tensor(model.coef_).numpy()), model.intercept_)
        case "MLPClassifier" if model.activation in ("relu", "tanh"):
            stages: list[Stage] = []
            for weight, bias in zip(model.coefs_[:-1], model.intercepts_):
                stages += [Affine(_tensor(weight.T), _tensor(bias)), Activation(model.activation, len(bias))]
            return Chain([*stages, _scores(model.coefs_[-1].T, model.intercepts_[-1])])
        case "GaussianNB":
            return _naive_bayes(model)
        case "QuadraticDiscriminantAnalysis" if len({rotation.shape for rotation in model.rotations_}) == 1:
            return _quadratic(model)
        case "KNeighborsClassifier" if model.weights == "uniform" and model.effective_metric_ == "euclidean":
            return _neighbours(model)
        case "SVC" | "NuSVC" if model.kernel in ("linear", "poly", "rbf"):
            return _svc(model)
    raise _no_conversion(model)


def _no_conversion(model: Any) -> Unconvertible:
    return Unconvertible(f"has no conversion to stages for {type(model).__name__} with these settings")


def _only_fills_blanks(imputer: Any) -> bool:
    """Tells whether a step is an imputer of NaN that adds no indicators and drops no empty column."""
    if kind_of(imputer) != "SimpleImputer":
        return False
    looks_for_nan = isinstance(imputer.missing_values, float) and math.isnan(imputer.missing_values)
    return looks_for_nan and not imputer.add_indicator and not _tensor(imputer.statistics_).isnan().any()


def tree_stages(model: Any, moved: Moving, blanks: bool = False, most_codes: int = 0) -> Walker:
    """Converts a model of trees. `blanks` says that they may meet some. No category has a code beyond `most_codes`."""

    def prepared(trees: Sequence[SklearnTree], precision: type) -> Sequence[SklearnTree]:
        if not blanks:
            trees = [tree if tree.categories else replace(tree, blank_right=None) for tree in trees]
        return moved(trees, precision)

    kind = kind_of(model)
    if kind in WRAPPERS:
        booster = BoosterTrees.of(model, most_codes)
        return arrays.adding(prepared(booster.trees, booster.precision), booster.columns, booster.bias)
    if kind == "HistGradientBoostingClassifier":
        if model.is_categorical_ is not None:
            raise _no_conversion(model)
        grown = [SklearnTree(*tree) for tree in sklearn_private.histogram_trees(model)]  # type: ignore[arg-type]
        return arrays.boosting(prepared(grown, np.float64), sklearn_private.baseline(model))
    members = np.ravel(np.array(getattr(model, "estimators_", [model]), dtype=object))
    trees = prepared([SklearnTree.of(member, blanks=True) for member in members], np.float32)
    if kind == "GradientBoostingClassifier":
        return arrays.boosting(trees, _initial_scores(model), model.learning_rate)
    return _forest(trees, len(model.classes_))


def _forest(trees: Sequence[SklearnTree], classes: int) -> Walker:
    """Returns trees that vote if each leaf is of one class, and otherwise trees that add up their leaves' shares."""
    if len(trees) == 1 or all(map(_has_pure_leaves, trees)):
        return Forest(arrays.voting(trees), classes, lead=len(trees))
    summed = arrays.adding(trees, [0] * len(trees), [0.0] * classes)
    if len(trees) < FEWEST_FOR_EARLY_EXIT:
        return summed
    # A tree adds at most 1 to any class, so a lead of more than the trees that are left is final.
    first = math.ceil(EARLY_EXIT_AFTER * len(trees))
    return summed.replace(stride=first, lead=len(trees) - first + 0.01)


def _has_pure_leaves(tree: SklearnTree) -> bool:
    return bool((tree.value[tree.left < 0].max(axis=1) == 1).all())


def _initial_scores(boosting: Any) -> list[float]:
    """Returns what gradient boosting starts from: the second of two classes' log-odds, or the centred log-priors."""
    if boosting.init not in (None, "zero"):
        raise _no_conversion(boosting)
    logs = np.zeros(len(boosting.classes_)) if boosting.init else np.log(boosting.init_.class_prior_)
    if len(logs) == 2:
        return [float(logs[1] - logs[0]) / (2 if boosting.loss == "exponential" else 1)]
    return (logs - logs.mean()).tolist()


def _naive_bayes(model: Any) -> Stage:
    gain = 1 / np.sqrt(2 * model.var_)
    weight = torch.cat([torch.diag(row) for row in _tensor(gain)])
    whiten = SparseAffine.of(weight, _tensor(-model.theta_ * gain).flatten())
    bias = np.log(model.class_prior_) - np.log(model.var_).sum(axis=1) / 2
    return Chain([whiten, SumSquares(_tensor(bias), gain.shape[1])])


def _quadratic(model: Any) -> Stage:
    weight = np.stack([(axes / np.sqrt(2 * variances)).T for axes, variances in zip(model.rotations_, model.scalings_)])
    whiten = Affine(_tensor(weight).flatten(0, 1), _tensor(-weight @ model.means_[:, :, None]).flatten())
    bias = np.log(model.priors_) - np.log(np.stack(model.scalings_)).sum(axis=1) / 2
    return Chain([whiten, SumSquares(_tensor(bias), weight.shape[1])])


def _neighbours(model: Any) -> Stage:
    rows, labels = sklearn_private.neighbours(model)
    x = _tensor(rows).float()
    centre = centring(x)
    search = Neighbours(distance_products(centre(x)), torch.tensor(labels), model.n_neighbors, len(model.classes_))
    return Chain([centre, search])


def _tensor(values: Any) -> Tensor:
    if hasattr(values, "toarray"):
        raise Unconvertible("holds a sparse matrix")
    return torch.from_numpy(np.array(values, dtype=np.float64))


def _scores(weight: np.ndarray, bias: Any) -> Affine:
    """Returns a stage with a score for each class.

    For two classes scikit-learn keeps only one: the second's score less the first's.
    """
    bias = np.broadcast_to(bias, len(weight))
    if len(weight) == 1:
        weight = np.concatenate([-weight, weight]) / 2
        bias = np.concatenate([-bias, bias]) / 2
    return Affine(_tensor(weight), _tensor(bias))


def _svc(model: Any) -> Stage:
    """Converts an SVC to a machine for each pair of classes, and a vote among them."""
    vectors = _tensor(model.support_vectors_).float()
    classes = len(model.classes_)
    if model.kernel == "rbf":
        space = FittedKernel(centring(vectors), gamma=sklearn_private.gamma(model))
    elif model.kernel == "poly":
        space = FittedKernel(Chain([]), int(model.degree), sklearn_private.gamma(model), float(model.coef0))
    else:
        space = FittedKernel(Chain([]))
    if classes == 2:
        scores = _scores(model.dual_coef_, model.intercept_)
        return space.machine(space.preprocess(vectors), scores.weight.double(), scores.bias)

    pairs = list(itertools.combinations(range(classes), 2))
    owner = np.repeat(range(classes), model.n_support_)  # the class of each support vector
    coefficients = np.stack(
        [model.dual_coef_[b - 1] * (owner == a) + model.dual_coef_[a] * (owner == b) for a, b in pairs]
    )
    votes = np.array([[(k == a) - (k == b) for a, b in pairs] for k in range(classes)])
    machines = space.machine(space.preprocess(vectors), _tensor(coefficients), _tensor(model.intercept_))
    # A machine gives 1 where the first of its pair wins. So class k, which is second in k pairs, starts with k votes
    # and loses one for each of those machines that gives 1.
    return Chain([machines, Activation("step", len(pairs)), SparseAffine.of(_tensor(votes), _tensor(range(classes)))])
