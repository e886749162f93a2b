"""The trials of a search on so many images that it can afford only a few trainings.

A trial of a fraction of an epoch says little. So each worker first tries a convnet for a few epochs, and then trains
the best of those, or a variant of it, for all the time that is left.
"""

from dataclasses import dataclass, field, replace

from ecc.execution.pool import AnyPool
from ecc.learners.networks.spaces import ALTERING
from ecc.learners.space import Values
from ecc.searches.giving import give_new_trial, give_promotion
from ecc.searches.halving import LEAST_GROWTH, Promotion
from ecc.searches.portfolio import Entry
from ecc.searches.state import SearchState
from ecc.searches.studies import FamilyStudy, TrialRecord

FAMILY = "convnet"
MANY_VALUES = 4e4  # of the training images, for each second of the search. A usual trial then sees under three epochs
TRYING_SHARE = 1 / 25  # of the time, that one of the first trials trains for
TRYING_UNTIL = 0.15  # the share of the time after which no more of them begin
WAITING_UNTIL = 0.3
SAFE_SHARE = 0.88  # of the time that is left, which a long training may be expected to take
# Both start too wide, and are narrowed until they fit.
_PLAIN: Values = {"first": 3, "hidden": 0, "width": 112, "over_image": "mean", "lr": 0.01, "weight_decay": 0.05}
FIRST_SHAPES = _PLAIN | {"layers": 4, "stride": 1, "blocks": 0}, _PLAIN | {"layers": 3, "stride": 2, "blocks": 1}


@dataclass
class FewTrainings:
    study: FamilyStudy
    trained: list[Values] = field(default_factory=list)  # the values that have had their long training

    @classmethod
    def of(cls, search: SearchState) -> "FewTrainings | None":
        """Returns the plan, if the search is one of those."""
        data = search.context.data
        seconds = search.time.seconds
        if not (data.image_shape and seconds) or search.time.trials or search.main_budget.board:
            return None
        study = next((study for study in search.main_studies if study.name == FAMILY), None)
        if study is None or data.train.x.size < MANY_VALUES * seconds:
            return None
        study.suggestions = [study.values_of(Entry(FAMILY, values)) for values in FIRST_SHAPES]
        return cls(study)

    def give_next(self, search: SearchState, pool: AnyPool) -> bool:
        """Gives a worker a first trial or a long training. Tells whether there is time for either."""
        time = search.time
        assert time.seconds
        if self.study.exhausted:
            return False
        if time.share_done < TRYING_UNTIL or not self._tried:
            give_new_trial(search, pool, self.study, TRYING_SHARE * time.seconds, is_long=True)
            return True
        if not self.trained and self.study.under_way and time.share_done < WAITING_UNTIL:
            return True  # a first trial that is about to end may be the best
        for record in self._finalists():
            growth = 1 + (SAFE_SHARE * time.left - record.seconds) / max(record.training, 1e-3)
            if record.values not in self.trained and growth >= LEAST_GROWTH:
                self.trained.append(record.values)
                give_promotion(search, pool, self.study, Promotion(record, growth))
                return True
        return False

    @property
    def has_trained(self) -> bool:
        """Tells whether a long training has given a model."""
        return any(record.level and record.run for record in self.study.records)

    @property
    def _tried(self) -> list[TrialRecord]:
        """Lists the first trials that gave a model, the best first."""
        records = (record for record in self.study.records if record.run and record.sizes and not record.level)
        return sorted(records, key=lambda record: record.score)

    def _finalists(self) -> list[TrialRecord]:
        """Returns the best, then the best with each other way to alter images, and then the rest.

        Altering pays only in a long training, so a short one cannot tell whether it helps.
        """
        best, *others = self._tried
        ways = self.study.ranges.get(ALTERING, ())
        assert isinstance(ways, tuple)
        return [best, *(replace(best, values=best.values | {ALTERING: way}) for way in ways), *others]
