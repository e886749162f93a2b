"""The runs that a search can build on, and the best of them so far."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ecc.analysis.points import Point
from ecc.io.text import count, percent, size
from ecc.learners import File, Learner, naming
from ecc.learners.traits import traits_of
from ecc.measures import Limits
from ecc.searches.context import TrialContext
from ecc.searches.families import Families, learner_of
from ecc.searches.ladder import search_limits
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
        self.fitting: list[RatedRun] = []  # all that are, on each board that they were built for
        self._teacher: Contender | None = None
        self._learners: dict[Path, Learner | None] = {}

    def add(self, rated: RatedRun) -> bool:
        """Adds a run, and tells whether it is the best so far."""
        self.rated.setdefault(rated.run.folder, rated)
        if rated.figures["latency_us"] is not None:  # its C was measured
            self.rated[rated.run.folder] = rated
        if not self.fits(rated):
            return False
        self.fitting.append(rated)
        is_best = self.best is None or self._merit(rated) < self._merit(self.best)
        if is_best:
            self.best = rated
        return is_best

    def fits(self, rated: RatedRun) -> bool:
        """Tells whether a run is within the limits, which among boards are those of the one that it was built for."""
        asked = self.context.inputs.question
        return (search_limits(asked.on(rated.target)) if asked.boards else self.limits).allow(rated.figures)

    def price_that_will_do(self, rated: RatedRun) -> float:
        """Gives its chip's price if the cheapest chip is wanted and this run does the job, and else infinity."""
        asked = self.context.inputs.question
        cheapest_wanted = asked.cost == "chip_price" and "error" in asked.limit and not asked.priced
        if (
            cheapest_wanted
            and rated.figures["error"] <= asked.limit["error"]
            and rated.figures["chip_price"] is not None
        ):
            return rated.figures["chip_price"]
        return math.inf

    def _merit(self, rated: RatedRun) -> tuple[float, ...]:
        price = self.price_that_will_do(rated)
        energy = rated.figures["energy_uj"] if price < math.inf else None
        return price, energy or math.inf, rated.loss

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
        ours = (contender for contender in self._contenders() if not isinstance(contender.learner, File))
        return [contender for contender in ours if is_integer(contender.rated.run) == integer]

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
        if rated.run.background is not None:
            by_f1 = "false_alarms_per_hour" not in self.context.question.limit
            quality = f"{percent(1 - rated.error)} F1" if by_f1 else f"{percent(rated.error)} missed"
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
        where = f" on {rated.target.name}" if rated.target and self.context.inputs.question.boards else ""
        return f"{quality}, {', '.join(costs)}: {Point.of([rated.run], {}).short_label}{where}"
