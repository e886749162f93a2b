"""The runs that a search can build on, and the best of them so far."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ecc.analysis.points import Point
from ecc.io.text import count, percent, size
from ecc.learners import Learner, naming
from ecc.learners.traits import traits_of
from ecc.measures import Limits
from ecc.searches.context import TrialContext
from ecc.searches.families import Families, learner_of
from ecc.searches.rating import RatedRun, is_integer

# A new teacher must have this share of the old one's objective, since it labels all rows anew. Images have many copies.
BETTER_TEACHER = 0.995
BETTER_FOR_IMAGES = 0.93
HASH_LENGTH = 10  # the end of a run folder's name, which tells the run whatever its label


@dataclass(frozen=True)
class Contender:
    """A run and the learner that gives it, which can be a teacher, or a member of a cascade or an ensemble."""

    learner: Learner
    rated: RatedRun


class Leaderboard:
    """Every run of the split that the search knows."""

    def __init__(self, context: TrialContext, families: Families, limits: Limits) -> None:
        self.context = context
        self.families = families
        self.limits = limits
        self.rated: dict[Path, RatedRun] = {}
        self.best: RatedRun | None = None  # within the limits
        self._teacher: Contender | None = None
        self._learners: dict[Path, Learner | None] = {}

    def add(self, rated: RatedRun) -> bool:
        """Adds a run, and tells whether it is the best so far."""
        self.rated[rated.run.folder] = rated
        is_best = self.limits.allow(rated.figures) and (self.best is None or rated.loss < self.best.loss)
        if is_best:
            self.best = rated
        return is_best

    def learner(self, rated: RatedRun) -> Learner | None:
        """Returns the run's learner, or None unless training that here would give this very run."""
        run = rated.run
        if run.folder not in self._learners:
            learner = None if run.result["foreign"] else learner_of(run, self.families)
            same = learner and self.context.planned(learner).folder.name.endswith(run.folder.name[-HASH_LENGTH:])
            self._learners[run.folder] = learner if same else None
        return self._learners[run.folder]

    def _contenders(self) -> Iterator[Contender]:
        """Yields the runs that are not combinations themselves, the best first."""
        for rated in sorted(self.rated.values(), key=lambda rated: (rated.objective, rated.run.folder.name)):
            learner = self.learner(rated)
            if learner and not traits_of(learner).cross_fits:
                yield Contender(learner, rated)

    def combinable(self, integer: bool) -> list[Contender]:
        """Returns the integer models or the others, the best first. A combination has members of one kind."""
        return [contender for contender in self._contenders() if is_integer(contender.rated.run) == integer]

    def teacher(self) -> Learner | None:
        """Returns the best model that had no teacher itself. It keeps its place until another is clearly better."""
        untaught = (rival for rival in self._contenders() if "teacher" not in naming.settings(rival.learner))
        best = next(untaught, None)
        share = BETTER_FOR_IMAGES if self.context.data.image_shape else BETTER_TEACHER
        if best and (self._teacher is None or best.rated.objective < share * self._teacher.rated.objective):
            self._teacher = best
        return self._teacher.learner if self._teacher else None

    def in_words(self, rated: RatedRun) -> str:
        """Describes a run in one line: how good it is, what it costs, and its name."""
        metric = self.context.rater.metric
        quality = f"{percent(metric.figure(rated.error))} {metric.name}" if metric else f"{percent(rated.error)} error"
        figures = rated.figures
        if self.context.question.target and figures["flash"]:
            costs = [
                f"{size(figures['flash'])} of flash",
                f"{size(figures['ram'])} of RAM",
                f"{count(figures['cycles'])} cycles",
            ]
        else:
            costs = [f"{count(figures['flops'])} FLOPs", size(figures["bytes"])]
        if figures["input_cost"] is not None:
            costs.append(f"input cost {count(figures['input_cost'])}")
        return f"{quality}, {', '.join(costs)}: {Point.of([rated.run], {}).short_label}"
