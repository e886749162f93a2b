"""A trial's values as a learner: the family's own settings, and those that go with any family."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from ecc.learners import (
    PCA,
    Augmented,
    ConvNet,
    Detector,
    Integer,
    Learner,
    Logistic,
    Pipeline,
    Pooling,
    Quantised,
    Sampled,
    Selection,
)
from ecc.learners.augment import MOST_VALUES
from ecc.learners.descent import Descent
from ecc.learners.networks.spaces import ALTERING, FOR_MEL_BANDS
from ecc.learners.space import Problem, Range, Space, Values, up_to
from ecc.learners.traits import traits_of
from ecc.searches.front_ends import KIND, front_end, front_ranges, output_shape

# The names of the settings that go with any family.
FEATURES = "features"  # how they are made fewer: none, select, pca or pool
COMPONENTS = "features.m"
NUMBERS = "numbers"  # the arithmetic and the bits of a weight, such as float32 or int4
COPIES = "augment"  # altered copies of each row. None means no teacher either
TAUGHT = "teacher"
HOP = "hop"  # of a detector

UNDECLARED_PROMISE = 0.5  # the user asked for such a learner by name
OFF_TIME = 0.04  # of its usual promise on sound, for a family that cannot follow a sound along time
OFF_TIME_DETECTOR = 0.003  # the same for a detector, whose events lie anywhere in a window
FEW_FEATURES = 3  # so few are never reduced
MOST_COMPONENTS = 64
FLOPS_A_FEATURE = 12  # with fewer to spend on each, a model is first tried on fewer features
FLOPS_A_BYTE = 2  # a weight of one byte takes a multiplication and an addition
FLOAT_BYTES = 4
FEWEST_COPIES = 2  # of each image; where fewer fit, they gain little and would double each worker's memory
SKETCH_STEPS = 4
TRAINING_SETTINGS = "epochs", "lr", "weight_decay", "smoothing"
CONVNETS_TRAINING = "crops", "flips", "warps", "masking", "noise", "muon", "max_flops"
BYTES_KEPT_BY_TREES = 0.6  # in integers, since their links do not shrink


def space_of(learner: Learner, problem: Problem) -> Space | None:
    """Returns the learner's space, or None if it does not apply. One that declares none is tried as it is."""
    if traits_of(learner).one_class != problem.one_class:
        return None
    declared = traits_of(learner).space
    if not declared:
        return Space(promise=UNDECLARED_PROMISE)
    space = declared(problem)
    if space and problem.signal and problem.signal.audio and not space.along_time:
        return replace(space, promise=(OFF_TIME_DETECTOR if problem.hops else OFF_TIME) * space.promise)
    return space


def ranges_of(
    space: Space, problem: Problem, arithmetic: str | None, on_chip: bool
) -> dict[str, Range | tuple[Any, ...]]:
    """Returns all that a study draws: the space's settings, the arithmetic, the features, copies and a teacher."""
    numbers = _numbers(space, problem, arithmetic, on_chip)
    if signal := problem.signal:
        numbers = tuple(option for option in numbers if option != "int2")
        ranges = {**space.settings, NUMBERS: numbers, **front_ranges(space, signal, problem)}
        if problem.hops:  # a detector's rows are all altered ones
            return ranges | {HOP: problem.hops}
        copies: tuple[int, ...] = (0,)
        if space.student or space.features:
            copies = (0, 2) if signal.audio else (3, 0)
        return ranges | {COPIES: copies}
    limited = min(problem.flops, problem.bytes) < math.inf or problem.priced
    return {
        **space.settings,
        NUMBERS: numbers,
        **_feature_ranges(space, problem, limited),
        **_teaching_ranges(space, problem, limited),
    }


def _feature_ranges(space: Space, problem: Problem, limited: bool) -> dict[str, Range | tuple[Any, ...]]:
    """Returns the ways to reduce the features. They are tried first where the model can't afford them all."""
    if not (space.features and problem.features > FEW_FEATURES and (limited or not space.size)):
        return {}
    affordable_flops = min(problem.flops, FLOPS_A_BYTE * problem.bytes)
    too_many = problem.priced or FLOPS_A_FEATURE * problem.features > affordable_flops
    reductions = ("pool", "pca") if problem.image_shape else ("select", "pca")
    return {
        FEATURES: (*reductions, "none") if too_many else ("none", *reductions),
        COMPONENTS: up_to(1, MOST_COMPONENTS, problem.features - 1, problem.rows - 1, start=problem.flops**0.5 / 2),
    }


def _teaching_ranges(space: Space, problem: Problem, limited: bool) -> dict[str, tuple[Any, ...]]:
    """Returns the numbers of altered copies to try, and whether a teacher may label them."""
    if space.student and problem.image_shape:
        copies = (40, 0) if space.weights else (0, 5)
        copies_fit = FEWEST_COPIES * problem.rows * problem.features <= MOST_VALUES
        if ALTERING in space.settings:  # it alters its images as it trains
            copies_fit = False
        return {COPIES: copies if copies_fit else (0,), TAUGHT: (False, True) if limited else (False,)}
    if space.student and limited:
        return {COPIES: (0, None, 6) if space.soft else (None, 6), TAUGHT: (True,)}
    return {}


def _numbers(space: Space, problem: Problem, arithmetic: str | None, on_chip: bool) -> tuple[str, ...]:
    """Returns the kinds of number that can pay. Integers save bytes, but take more operations."""
    if problem.bytes == math.inf:
        options = ["int8", "float32"] if on_chip else ["float32"]
    elif not space.weights:
        options = ["int8"] if space.size else ["float32", "int8"]
    elif on_chip:
        options = ["int8", "int4", "int2"]
    elif problem.flops < FLOPS_A_BYTE * problem.bytes:  # FLOPs are scarcer than bytes
        options = ["float8", "float32", "int4"]
    else:
        options = ["int8", "int4", "int2", "float8"]
    if space.weights and not space.size and FLOAT_BYTES * problem.features * problem.classes < problem.bytes:
        options = [*dict.fromkeys([*options, "float32"])]  # a matrix that fits anyway need not be rounded
    wanted = tuple(option for option in options if option.startswith(arithmetic or ""))
    return wanted or (("int8",) if arithmetic == "int" else ("float32",))


@dataclass(frozen=True)
class Recipe:
    """A family and a trial's values, from which the learner and its cheaper stand-ins are made."""

    family: Learner
    space: Space
    problem: Problem
    values: Values
    teacher: Learner | None = None
    exits: Values | None = None  # the `lead` and `every` of a model with prefixes
    rows: int | None = None  # of a sample to train on, in place of all

    def with_value(self, name: str, value: Any) -> "Recipe":
        return replace(self, values=self.values | {name: value})

    def with_size(self, size: int) -> "Recipe":
        return self.with_value(str(self.space.size), size)

    def with_time(self, factor: float) -> "Recipe":
        """Returns the recipe with `factor` times the seconds to train in."""
        return replace(self, problem=replace(self.problem, seconds=factor * self.problem.seconds))

    @property
    def reduces_features(self) -> bool:
        return self.values.get(FEATURES, "none") != "none"

    @property
    def is_integer(self) -> bool:
        return self.values[NUMBERS].startswith("int")

    @property
    def bits(self) -> int:
        return int(self.values[NUMBERS].removeprefix("float").removeprefix("int"))

    @property
    def fitted_on(self) -> Problem:
        """Returns the problem as the classifier itself meets it, behind the front end or the fewer features."""
        problem = replace(self.problem, copies=self.values.get(COPIES) or 0, rows=self.rows or self.problem.rows)
        if problem.signal:
            shape = output_shape(self.front_end, problem.signal)
            return replace(problem, features=math.prod(shape), signal_shape=shape if len(shape) > 1 else None)
        return replace(problem, features=self.values[COMPONENTS]) if self.reduces_features else problem

    @property
    def front_end(self) -> Learner | None:
        return front_end(self.values, self.problem.signal, self.problem.rows) if self.problem.signal else None

    @property
    def probe(self) -> "Recipe":
        """Returns its front end before the simplest model that reads every feature."""
        return replace(self, family=Logistic(), space=Space(sketched=True, weights=True), exits=None)

    @property
    def classifier(self) -> Any:
        """Returns the family's learner alone, with nothing before or around it."""
        settings = {name: self.values[name] for name in self.space.settings}
        if self.values.get(KIND) != "logmel":
            settings |= dict.fromkeys(settings.keys() & FOR_MEL_BANDS.keys(), 0)
        classifier = self.space.build(self.family, settings, self.fitted_on)
        return replace(classifier, **self.exits) if self.exits else classifier

    @property
    def in_floats(self) -> Learner:
        """Returns the whole learner, before its numbers are rounded."""
        learner = self._at_its_hop(self._after_features(self.classifier))
        copies = self.values.get(COPIES)
        teacher = self.teacher if self.values.get(TAUGHT) else None
        if copies is not None and (copies or (teacher and self.space.soft)):
            learner = Augmented(learner, copies, teacher)
        return Sampled(learner, self.rows) if self.rows else learner

    @property
    def learner(self) -> Learner:
        return self._rounded(self.in_floats)

    @property
    def sketch(self) -> Learner:
        """Returns a learner whose model is as costly to run as the real one, and which trains in no time."""
        classifier = self.classifier
        if any(setting.name == "max_steps" for setting in fields(classifier)):
            classifier = replace(classifier, max_steps=SKETCH_STEPS)
        if isinstance(classifier, Descent):  # so that trials which differ only in their training share one sketch
            classifier = replace(classifier, **{name: getattr(Descent, name) for name in TRAINING_SETTINGS})
        if isinstance(classifier, ConvNet):
            classifier = replace(classifier, **{name: getattr(ConvNet, name) for name in CONVNETS_TRAINING})
        return self._rounded(self._at_its_hop(self._after_features(classifier)))

    @property
    def bytes_kept(self) -> float:
        """Returns about what share of the float model's bytes is left after rounding."""
        return self.bits / 32 if self.space.weights or self.bits == 32 else BYTES_KEPT_BY_TREES

    def _after_features(self, classifier: Learner) -> Learner:
        if front := self.front_end:
            return Pipeline(front, classifier)
        if not self.reduces_features:
            return classifier
        components = self.values[COMPONENTS]
        if self.values[FEATURES] == "pool":  # a pooled pixel is cheap, so there are twice as many
            return Pipeline(Pooling(side=max(2, round((2 * components) ** 0.5))), classifier)
        return Pipeline(PCA(components) if self.values[FEATURES] == "pca" else Selection(components), classifier)

    def _at_its_hop(self, learner: Learner) -> Learner:
        hop = self.values.get(HOP)
        return learner if hop is None or hop == self.problem.hops[0] else Detector(learner, hop)

    def _rounded(self, learner: Learner) -> Learner:
        if self.is_integer:
            return Integer(learner, self.bits)
        return Quantised(learner) if self.values[NUMBERS] == "float8" else learner
