"""A fitted scikit-learn estimator as stages. The caller checks that they predict the same."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ecc.learners.base import centring
from ecc.learners.convert.checking import Unconvertible
from ecc.learners.kernels import FittedKernel
from ecc.learners.trees import arrays
from ecc.learners.trees.arrays import SklearnTree
from ecc.stages import Activation, Affine, Chain, Forest, Neighbours, Scale, Select, SparseAffine, Stage, SumSquares
from ecc.stages.search import distance_products

LINEAR = (
    "LogisticRegression LogisticRegressionCV LinearSVC RidgeClassifier RidgeClassifierCV SGDClassifier Perceptron "
    "PassiveAggressiveClassifier LinearDiscriminantAnalysis"
).split()


def estimator_stages(model: Any) -> Stage:
    kind = type(model).__name__
    if not type(model).__module__.startswith("sklearn."):
        raise Unconvertible("is not one of the kinds that convert to stages")
    match kind:
        case "Pipeline":
            return Chain([estimator_stages(step) for _, step in model.steps if step not in (None, "passthrough")])
        case "GridSearchCV" | "RandomizedSearchCV":
            return estimator_stages(model.best_estimator_)
        case "StandardScaler":
            gain = 1 / model.scale_ if model.with_std else np.ones(model.n_features_in_)
            return Scale(_tensor(gain), _tensor(-model.mean_ * gain) if model.with_mean else None)
        case "MinMaxScaler" if not model.clip:
            return Scale(_tensor(model.scale_), _tensor(model.min_))
        case "PCA":
            axes = model.components_ / (np.sqrt(model.explained_variance_)[:, None] if model.whiten else 1)
            return Affine(_tensor(axes), _tensor(-axes @ model.mean_))
        case "SelectKBest" | "SelectPercentile" | "VarianceThreshold" | "SelectFromModel" | "RFE":
            return Select(torch.from_numpy(model.get_support(indices=True)))
        case _ if kind in LINEAR:
            return _scores(np.atleast_2d(model.coef_), model.intercept_)
        case "MLPClassifier" if model.activation in ("relu", "tanh"):
            stages: list[Stage] = []
            for weight, bias in zip(model.coefs_[:-1], model.intercepts_):
                stages += [Affine(_tensor(weight.T), _tensor(bias)), Activation(model.activation, len(bias))]
            return Chain([*stages, _scores(model.coefs_[-1].T, model.intercepts_[-1])])
        case "GaussianNB":
            gain = 1 / np.sqrt(2 * model.var_)
            weight = torch.cat([torch.diag(row) for row in _tensor(gain)])
            bias = np.log(model.class_prior_) - np.log(model.var_).sum(axis=1) / 2
            return Chain(
                [
                    SparseAffine.of(weight, _tensor(-model.theta_ * gain).flatten()),
                    SumSquares(_tensor(bias), gain.shape[1]),
                ]
            )
        case "QuadraticDiscriminantAnalysis" if len({rotation.shape for rotation in model.rotations_}) == 1:
            weight = np.stack([(r / np.sqrt(2 * s)).T for r, s in zip(model.rotations_, model.scalings_)])
            bias = np.log(model.priors_) - np.log(np.stack(model.scalings_)).sum(axis=1) / 2
            whiten = Affine(_tensor(weight).flatten(0, 1), _tensor(-weight @ model.means_[:, :, None]).flatten())
            return Chain([whiten, SumSquares(_tensor(bias), weight.shape[1])])
        case "KNeighborsClassifier" if model.weights == "uniform" and model.effective_metric_ == "euclidean":
            centre, classes = centring(x := _tensor(model._fit_X).float()), len(model.classes_)
            return Chain(
                [centre, Neighbours(distance_products(centre(x)), torch.tensor(model._y), model.n_neighbors, classes)]
            )
        case "SVC" | "NuSVC" if model.kernel in ("linear", "poly", "rbf"):
            return _svc(model)
        case "DecisionTreeClassifier" | "ExtraTreeClassifier":
            return Forest(arrays.voting(SklearnTree.of(model)), len(model.classes_), lead=1)
        case "RandomForestClassifier" | "ExtraTreesClassifier":
            trees, classes = [SklearnTree.of(tree) for tree in model.estimators_], len(model.classes_)
            if all((tree.value[tree.left < 0].max(axis=1) == 1).all() for tree in trees):
                return Forest(arrays.join([*map(arrays.voting, trees)]), classes, len(trees))
            # A tree adds at most 1 to any class, so a lead of more than the trees that are left is final.
            first = math.ceil(0.7 * len(trees))
            summed = arrays.adding(trees, [0] * len(trees), [0.0] * classes)
            return summed.replace(stride=first, lead=len(trees) - first + 0.01) if len(trees) >= 15 else summed
        case "GradientBoostingClassifier" if model.init in (None, "zero"):
            start = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0].tolist()
            trees = [SklearnTree.of(tree) for tree in model.estimators_.ravel()]
            return arrays.boosting(trees, start, model.learning_rate)
        case "HistGradientBoostingClassifier" if model.is_categorical_ is None:
            return arrays.boosted(model)
    raise Unconvertible(f"has no conversion to stages for {kind} with these settings")


def _tensor(values: Any) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.float64))


def _scores(weight: np.ndarray, bias: Any) -> Affine:
    """For two classes scikit-learn keeps one score, the second class's lead."""
    bias = np.broadcast_to(bias, len(weight))
    if len(weight) == 1:
        weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    return Affine(_tensor(weight), _tensor(bias))


def _svc(model: Any) -> Stage:
    """A machine for each pair of classes, and a vote among them."""
    vectors, classes = _tensor(model.support_vectors_).float(), len(model.classes_)
    if model.kernel == "rbf":
        space = FittedKernel(centring(vectors), gamma=float(model._gamma))
    elif model.kernel == "poly":
        space = FittedKernel(Chain([]), int(model.degree), float(model._gamma), float(model.coef0))
    else:
        space = FittedKernel(Chain([]))
    if classes == 2:
        scores = _scores(model.dual_coef_, model.intercept_)
        return space.machine(space.preprocess(vectors), scores.weight.double(), scores.bias)

    pairs, owner = list(itertools.combinations(range(classes), 2)), np.repeat(range(classes), model.n_support_)
    coefficients = np.stack(
        [model.dual_coef_[b - 1] * (owner == a) + model.dual_coef_[a] * (owner == b) for a, b in pairs]
    )
    votes = np.array([[(k == a) - (k == b) for a, b in pairs] for k in range(classes)])
    machines = space.machine(space.preprocess(vectors), _tensor(coefficients), _tensor(model.intercept_))
    # Class k starts with its k votes against earlier classes, and loses each that it does not win.
    return Chain([machines, Activation("step", len(pairs)), SparseAffine.of(_tensor(votes), _tensor(range(classes)))])
