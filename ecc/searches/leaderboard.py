"""The runs that a search can build on, and the best of them so far."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ecc.analysis.points import Point
from ecc.io.text import count, percent, size
from ecc.learners import Learner, naming
from ecc.learners.traits import traits_of
from ecc.searches.budgets import Limits, excess
from ecc.searches.combinations import Pool
from ecc.searches.families import Families, learner_of
from ecc.searches.rating import Rated
from ecc.searches.workshop import Workshop

# A new teacher must have this share of the old one's objective, since it labels all rows anew. Images have many copies.
BETTER_TEACHER, BETTER_FOR_IMAGES = 0.995, 0.93


class Leaderboard:
    def __init__(self, shop: Workshop, families: Families, limits: Limits) -> None:
        self.shop, self.limits = shop, limits
        self.rated: dict[Path, Rated] = {}
        self.best: Rated | None = None
        self._teacher: tuple[Learner, Rated] | None = None
        self._rebuilt = cache(lambda folder: self._own_learner(self.rated[folder], families))

    def add(self, rated: Rated) -> bool:
        """Whether it is the best so far."""
        self.rated[rated.run.folder] = rated
        if better := excess(rated.figures, self.limits) <= 1 and (self.best is None or rated.loss < self.best.loss):
            self.best = rated
        return better

    def learner(self, rated: Rated) -> Learner | None:
        return self._rebuilt(rated.run.folder)

    def _own_learner(self, rated: Rated, families: Families) -> Learner | None:
        """None unless training it here would give this very run."""
        learner = None if rated.run.result["foreign"] else learner_of(rated.run, families)
        same = learner and self.shop.planned(learner).folder.name[-10:] == rated.run.folder.name[-10:]
        return learner if same else None

    def _singles(self) -> Iterator[tuple[Learner, Rated]]:
        """The best first."""
        for rated in sorted(self.rated.values(), key=lambda own: (own.objective, own.run.folder.name)):
            if (learner := self.learner(rated)) and not traits_of(learner).cross_fits:
                yield learner, rated

    def pools(self) -> list[Pool]:
        """Sets of runs that can be combined: the integer models, and the others."""
        singles = list(self._singles())
        pools = ([own for own in singles if bool(own[1].run.result.get("score_unit")) == whole] for whole in (0, 1))
        return [pool for pool in pools if len(pool) > 1]

    def teacher(self) -> Learner | None:
        untaught = (own for own in self._singles() if "teacher" not in naming.settings(own[0]))
        best, share = next(untaught, None), BETTER_FOR_IMAGES if self.shop.setting.data.image_shape else BETTER_TEACHER
        if best and (self._teacher is None or best[1].objective < share * self._teacher[1].objective):
            self._teacher = best
        return self._teacher and self._teacher[0]

    def in_words(self, rated: Rated) -> str:
        metric, asked, own = self.shop.rater.metric, self.shop.setting.question, rated.figures
        figure = f"{percent(metric.figure(rated.error))} {metric.name}" if metric else f"{percent(rated.error)} error"
        costs = [f"{count(own['flops'])} FLOPs", size(own["bytes"])]
        if asked.target and own["flash"]:
            costs = [f"{size(own['flash'])} of flash", f"{size(own['ram'])} of RAM", f"{count(own['cycles'])} cycles"]
        costs += [f"input cost {count(own['input_cost'])}"] * (own["input_cost"] is not None)
        return f"{figure}, {', '.join(costs)}: {Point.of([rated.run], {}).short_label}"
