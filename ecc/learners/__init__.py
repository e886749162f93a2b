"""Learners: frozen settings whose `fit` returns stages."""

from ecc.learners.augment import Augmented
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.combining import Cascade, Ensemble, Quantised
from ecc.learners.features import PCA, Pooling, Prototypes, Selection
from ecc.learners.foreign import Estimator, Module
from ecc.learners.gaussian import LDC, QDC, Fisher
from ecc.learners.kernels import RBF, AdditivePoly, CompletePoly, Mahalanobis, Poly
from ecc.learners.lenet import LeNet
from ecc.learners.neighbours import KAESA, KNN
from ecc.learners.networks import MLP, ConvNet, Logistic
from ecc.learners.perceptron import Perceptron
from ecc.learners.pipeline import Pipeline
from ecc.learners.prototypes import ProtoNN, Reduced
from ecc.learners.svc import SVC
from ecc.learners.trees import Boosted, ExtraTrees, RandomForest, Tree

__all__ = [
    "KAESA", "KNN", "LDC", "MLP", "PCA", "QDC", "RBF", "SVC", "AdditivePoly", "Augmented", "Boosted", "Cascade",
    "CompletePoly", "Context", "ConvNet", "Ensemble", "ExtraTrees", "Fisher", "LeNet", "Learner", "Logistic",
    "Mahalanobis", "Perceptron", "Pipeline", "Poly", "Pooling", "ProtoNN", "Prototypes", "Quantised", "RandomForest",
    "Reduced", "Rows", "Selection", "Tree", "Estimator", "Module",
]  # fmt: skip
