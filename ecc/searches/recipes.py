"""A trial's values as a learner: the family's own settings, and those that go with any family."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from ecc.learners import PCA, Augmented, Integer, Learner, Logistic, Pipeline, Pooling, Quantised, Selection
from ecc.learners.augment import MOST_VALUES
from ecc.learners.space import Problem, Range, Space, Values, up_to
from ecc.learners.traits import traits_of
from ecc.searches.front_ends import front_end, front_settings, output_shape

FEATURES, COMPONENTS, NUMBERS, COPIES, TAUGHT = "features", "features.m", "numbers", "augment", "teacher"
SKETCH_STEPS = 4
FEWEST_COPIES = 2  # of each image; where fewer fit, they gain little and would double each worker's memory
OFF_TIME = 0.04  # of its usual promise on sound, for a family that cannot follow a sound along time


def space_of(learner: Learner, problem: Problem) -> Space | None:
    """A learner that declares none is tried as it is."""
    declared = traits_of(learner).space
    space = declared(problem) if declared else Space(promise=0.5)
    if declared and space and problem.signal and problem.signal.audio and not space.along_time:
        return replace(space, promise=OFF_TIME * space.promise)
    return space


def settings_of(
    space: Space, problem: Problem, arithmetic: str | None, on_chip: bool
) -> dict[str, Range | tuple[Any, ...]]:
    limited = min(problem.flops, problem.bytes) < math.inf or problem.priced
    settings = {**space.settings, NUMBERS: _numbers(space, problem, arithmetic, on_chip)}
    if signal := problem.signal:
        settings[NUMBERS] = tuple(own for own in _numbers(space, problem, arithmetic, on_chip) if own != "int2")
        copies = ((0, 2) if signal.audio else (3, 0)) if space.student or space.features else (0,)
        return settings | front_settings(space, signal) | {COPIES: copies}
    if space.features and problem.features > 3 and (limited or not space.size):
        wide = problem.priced or 12 * problem.features > min(problem.flops, 2 * problem.bytes)
        fewer = ("pool", "pca") if problem.image_shape else ("select", "pca")
        settings[FEATURES] = (*fewer, "none") if wide else ("none", *fewer)
        settings[COMPONENTS] = up_to(1, 64, problem.features - 1, problem.rows - 1, start=problem.flops**0.5 / 2)
    if space.student and problem.image_shape:
        copies = (40, 0) if space.weights else (0, 5)
        settings[COPIES] = copies if FEWEST_COPIES * problem.rows * problem.features <= MOST_VALUES else (0,)
        settings[TAUGHT] = (False, True) if limited else (False,)
    elif space.student and limited:
        settings |= {COPIES: (0, None, 6) if space.soft else (None, 6), TAUGHT: (True,)}  # None: no teacher either
    return settings


def _numbers(space: Space, problem: Problem, arithmetic: str | None, on_chip: bool) -> tuple[str, ...]:
    """The kinds of arithmetic and widths of weight that can pay. Integers save bytes, but take more operations."""
    options = ["int8", "float32"] if on_chip else ["float32"]
    if problem.bytes < math.inf and not space.weights:
        options = ["int8"] if space.size else ["float32", "int8"]
    elif problem.bytes < math.inf:
        counted = problem.flops < 2 * problem.bytes and not on_chip
        options = ["float8", "float32", "int4"] if counted else ["int8", "int4", "int2", *["float8"] * (not on_chip)]
    wanted = tuple(option for option in options if option.startswith(arithmetic or ""))
    return wanted or (("int8",) if arithmetic == "int" else ("float32",))


@dataclass(frozen=True)
class Recipe:
    family: Learner
    space: Space
    problem: Problem
    values: Values
    teacher: Learner | None = None
    exits: Values | None = None  # the `lead` and `every` of a model with prefixes

    def but(self, **values: Any) -> "Recipe":
        return replace(self, values=self.values | values)

    @property
    def fitted_on(self) -> Problem:
        """The problem as the classifier itself meets it."""
        problem = replace(self.problem, copies=self.values.get(COPIES) or 0)
        if problem.signal:
            shape = output_shape(self.front_end, problem.signal)
            return replace(problem, features=math.prod(shape), signal_shape=shape if shape[1:] else None)
        fewer = self.values.get(FEATURES, "none") != "none"
        return replace(problem, features=self.values[COMPONENTS]) if fewer else problem

    @property
    def front_end(self) -> Learner | None:
        return front_end(self.values, self.problem.signal) if self.problem.signal else None

    @property
    def probe(self) -> "Recipe":
        """Its front end before the simplest model that reads every feature."""
        return replace(self, family=Logistic(), space=Space(sketched=True, weights=True), exits=None)

    @property
    def classifier(self) -> Any:
        own = self.space.build(self.family, {name: self.values[name] for name in self.space.settings}, self.fitted_on)
        return replace(own, **self.exits) if self.exits else own

    @property
    def in_floats(self) -> Learner:
        learner, copies = self._after_features(self.classifier), self.values.get(COPIES)
        teacher = self.teacher if self.values.get(TAUGHT) else None
        if copies is None or not (copies or (teacher and self.space.soft)):
            return learner
        return Augmented(learner, copies, teacher)

    @property
    def learner(self) -> Learner:
        return self._rounded(self.in_floats)

    @property
    def sketch(self) -> Learner:
        """As costly to run as the learner, and trained in no time."""
        own = self.classifier
        quick = replace(own, max_steps=SKETCH_STEPS) if "max_steps" in {field.name for field in fields(own)} else own
        return self._rounded(self._after_features(quick))

    @property
    def bytes_kept(self) -> float:
        """About what share of the float model's bytes is left. Trees keep their links."""
        bits = int(self.values[NUMBERS].removeprefix("float").removeprefix("int"))
        return bits / 32 if self.space.weights or bits == 32 else 0.6

    def _after_features(self, classifier: Learner) -> Learner:
        if front := self.front_end:
            return Pipeline(front, classifier)
        if (kind := self.values.get(FEATURES, "none")) == "none":
            return classifier
        m = self.values[COMPONENTS]
        step = (
            Pooling(side=max(2, round((2 * m) ** 0.5))) if kind == "pool" else PCA(m) if kind == "pca" else Selection(m)
        )
        return Pipeline(step, classifier)

    def _rounded(self, learner: Learner) -> Learner:
        if (numbers := self.values[NUMBERS]).startswith("int"):
            return Integer(learner, int(numbers.removeprefix("int")))
        return Quantised(learner) if numbers == "float8" else learner
