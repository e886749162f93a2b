"""Learners: frozen settings whose `fit` returns stages."""

from ecc.learners.augment import Augmented
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.combining.learners import Cascade, Ensemble, Quantised
from ecc.learners.detection.learner import Detector
from ecc.learners.features import PCA, Pooling, Prototypes, Selection
from ecc.learners.gaussian import LDC, QDC, Fisher
from ecc.learners.integer import Integer
from ecc.learners.kernels import RBF, AdditivePoly, CompletePoly, Mahalanobis, Poly
from ecc.learners.loglc import LogLC
from ecc.learners.neighbours import KAESA, KNN
from ecc.learners.networks.learners import MLP, ConvNet, Logistic
from ecc.learners.networks.lenet import LeNet
from ecc.learners.networks.prototypes import ProtoNN, Reduced
from ecc.learners.one_class.isolation import IsolationForest
from ecc.learners.one_class.kmeans import KMeans
from ecc.learners.one_class.mixture import Mixture
from ecc.learners.one_class.residual import PCAResidual
from ecc.learners.perceptron.learner import Perceptron
from ecc.learners.pipeline import Pipeline
from ecc.learners.ridge import Ridge
from ecc.learners.sampled import Sampled
from ecc.learners.signals.dilated import Dilated
from ecc.learners.signals.front_ends import MFCC, LogMel, Spectrum, WindowStatistics
from ecc.learners.space import Estimate, Problem, Range, Space
from ecc.learners.svm.learner import SVC
from ecc.learners.traits import Traits
from ecc.learners.trees.boosting import Boosted
from ecc.learners.trees.learners import ExtraTrees, RandomForest, Tree
from ecc.learners.users.estimator import Estimator
from ecc.learners.users.file import File
from ecc.learners.users.module import Module

__all__ = [
    "KAESA", "KNN", "LDC", "MLP", "PCA", "QDC", "RBF", "SVC", "AdditivePoly", "Augmented", "Boosted", "Cascade",
    "CompletePoly", "Context", "ConvNet", "Ensemble", "ExtraTrees", "Fisher", "LeNet", "Learner", "Logistic",
    "Mahalanobis", "Perceptron", "Pipeline", "Poly", "Pooling", "ProtoNN", "Prototypes", "Quantised", "RandomForest",
    "Reduced", "Rows", "Selection", "Traits", "Tree", "Estimator", "Module", "Integer",
    "Estimate", "Problem", "Range", "Space", "LogMel", "MFCC", "Spectrum", "WindowStatistics",
    "Detector", "IsolationForest", "KMeans", "Mixture", "PCAResidual", "Dilated", "LogLC", "Ridge", "Sampled",
    "File",
]  # fmt: skip
