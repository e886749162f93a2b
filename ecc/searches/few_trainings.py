"""The trials of a search on so many images or clips that it can afford only a few trainings.

A trial of a fraction of the epochs that a net needs says little. So each worker first tries a convnet briefly, and then
trains the best of those, or a variant of it, for the time that is left.
"""

from dataclasses import dataclass, field, replace

from ecc.execution.pool import AnyPool
from ecc.learners.networks.spaces import ALTERING, BAND_LAYERS
from ecc.learners.space import Values
from ecc.searches.fallback import ROWS_A_CLASS
from ecc.searches.giving import give_new_trial, give_promotion
from ecc.searches.halving import LEAST_GROWTH, Promotion, affordable_growth
from ecc.searches.portfolio import Entry
from ecc.searches.recipes import COPIES, NUMBERS
from ecc.searches.state import SearchState
from ecc.searches.studies import FamilyStudy, TrialRecord

FAMILY = "convnet"
# For each second of the search. A usual trial then sees images under three times, and clips under thirty.
MANY_PIXEL_VALUES = 4e4
MANY_CLIPS = 2
PIXEL_VALUES_A_SECOND = 2e6  # that a core trains on, on the low side
TRYING_SHARE = 1 / 25  # of the time, that one of the first trials trains for
TRYING_UNTIL = 0.1  # the share of the time after which no more of them begin
WAITING_UNTIL = 0.3
# Of the time that is left, which a long training may be expected to take. One beside it is shorter, so that it still
# ends in time if the machine slows down.
BOLD_SHARE = 0.8
SAFE_SHARE = 0.6
NEAR = 1.2  # times the best objective

# These start too wide, and are narrowed until they fit.
_PLAIN: Values = {"first": 3, "hidden": 0, "width": 112, "over_image": "mean", "muon": True}
FOR_COLOUR = _PLAIN | {"layers": 3, "stride": 2, "blocks": 1}, _PLAIN | {"layers": 4, "stride": 1, "blocks": 0}
_WARPED: Values = {"width": 112, "warps": 0.8, COPIES: 0}
FOR_GREY = _WARPED | {"layers": 4, NUMBERS: "int4"}, _WARPED | {"muon": True}
FOR_CLIPS: tuple[Values, ...] = {}, {BAND_LAYERS: 2}


@dataclass
class FewTrainings:
    study: FamilyStudy
    trained: list[Values] = field(default_factory=list)  # the values that have had their long training

    @classmethod
    def of(cls, search: SearchState) -> "FewTrainings | None":
        """Returns the plan, if the search is one of those."""
        study = next((study for study in search.main_studies if study.name == FAMILY), None)
        seconds = search.time.seconds
        if study is None or not seconds or search.time.trials or search.main_budget.board:
            return None
        first_values = _first_values(search, study, seconds)
        if not first_values:
            return None
        study.suggestions = [study.values_of(Entry(FAMILY, values)) for values in first_values]
        return cls(study)

    def give_next(self, search: SearchState, pool: AnyPool) -> bool:
        """Gives a worker a first trial or a long training. Tells whether there is time for either."""
        time = search.time
        assert time.seconds
        if self.study.exhausted:
            return False
        if time.share_done < TRYING_UNTIL or not self._tried:
            seconds = TRYING_SHARE * time.seconds
            give_new_trial(search, pool, self.study, seconds, is_long=True, rows=self._rows_seen_in(seconds))
            return True
        awaits_a_guess = self.study.under_way and self.study.untried_suggestions
        if not self.trained and awaits_a_guess and time.share_done < WAITING_UNTIL:
            return True  # it is about to end, and may be the best
        share = SAFE_SHARE if self.trained else BOLD_SHARE
        for record in self._finalists():
            timed = replace(record, training=_descent_seconds(search, record))
            growth = affordable_growth(timed, share * time.left)
            if record.cut_short and record.values not in self.trained and growth >= LEAST_GROWTH:
                self.trained.append(record.values)
                give_promotion(search, pool, self.study, Promotion(timed, growth))
                return True
        return False

    @property
    def has_trained(self) -> bool:
        """Tells whether a long training has given a model."""
        return any(record.level and record.run for record in self.study.records)

    def _rows_seen_in(self, seconds: float) -> int | None:
        """Returns about how many images so short a trial gets to see, if not all. To score the rest would take long."""
        problem = self.study.problem
        rows = max(round(PIXEL_VALUES_A_SECOND * seconds / problem.features), ROWS_A_CLASS * problem.classes)
        return rows if problem.image_shape and rows < problem.rows else None

    @property
    def _tried(self) -> list[TrialRecord]:
        """Lists the first trials that gave a model, the best first."""
        records = (record for record in self.study.records if record.run and record.sizes and not record.level)
        return sorted(records, key=lambda record: record.score)

    def _finalists(self) -> list[TrialRecord]:
        """Returns the best, then its rivals, and then those that came near it.

        Altering images and layers over bands pay only in a long training, so a short one cannot tell whether they help.
        """
        best, *others = self._tried
        ways = self.study.ranges.get(ALTERING, ())
        assert isinstance(ways, tuple)
        otherwise_altered = [replace(best, values=best.values | {ALTERING: way}) for way in ways]
        otherwise_built = [other for other in others if other.values.get(BAND_LAYERS) != best.values.get(BAND_LAYERS)]
        near = [other for other in others if other.score <= NEAR * best.score]
        return [best, *otherwise_altered, *otherwise_built, *near]


def _first_values(search: SearchState, study: FamilyStudy, seconds: float) -> tuple[Values, ...]:
    """Returns the values to try first, or none if the search has time for many trainings."""
    problem = study.problem
    if problem.image_shape:
        shapes = FOR_COLOUR if problem.image_shape[0] > 1 else FOR_GREY
        return shapes if problem.rows * problem.features >= MANY_PIXEL_VALUES * seconds else ()
    are_clips = problem.signal and problem.signal.audio and not problem.hops and search.context.data.folds is None
    seeks_one_model = search.limits or search.context.question.target  # and not the whole front
    return FOR_CLIPS if are_clips and seeks_one_model and problem.rows >= MANY_CLIPS * seconds else ()


def _descent_seconds(search: SearchState, record: TrialRecord) -> float:
    """Returns the part of a trial's time that grows with its epochs. A front end and rounding to integers do not."""
    runs = (rated.run for rated in search.board.rated.values() if rated.run.folder.name == record.run)
    return next((run.result.get("descent_seconds") for run in runs), None) or record.training
