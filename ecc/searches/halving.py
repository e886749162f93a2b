"""Successive halving: the best third of a study's trials that lacked time run again, with three times as much.

More time buys a network more epochs, a forest more trees, and a slow family more rows. As in ASHA (Li et al., 2020), a
trial is promoted as soon as it is among the best of its level so far, so no worker waits.
"""

from dataclasses import dataclass

from ecc.searches.portfolio import Entry
from ecc.searches.studies import FamilyStudy, TrialRecord

GROWTH = 3  # times the seconds, from one level to the next; one trial in so many is promoted
LEAST_GROWTH = 1.5  # where the time that is left allows no more than this, a promotion would gain too little
PROMOTED_SHARE = 0.6  # the most of a study's time that goes to promoted trials, before the search's last part
SAFE_SHARE = 0.8  # of the time that is left, which a promoted trial may be expected to take


@dataclass(frozen=True)
class Promotion:
    parent: TrialRecord
    growth: float

    @property
    def planned(self) -> float:
        return self.growth * self.parent.planned

    @property
    def expected(self) -> float:
        """Gives the seconds that it should take, with its folds, its scoring and its build."""
        return self.parent.seconds + (self.growth - 1) * self.parent.training


def affordable_growth(parent: TrialRecord, seconds: float) -> float:
    """Returns how many times as long a trial can train, if all of it is to take so many seconds."""
    return 1 + (seconds - parent.seconds) / max(parent.training, 1e-3)


def due_promotion(study: FamilyStudy, seconds_left: float, last_part: bool) -> Promotion | None:
    """Returns the promotion of the highest level that is due and has time. In the `last_part`, the best is due."""
    promoted_seconds = sum(record.seconds for record in study.records if record.level) + sum(study.under_way)
    if not last_part and promoted_seconds > PROMOTED_SHARE * sum(record.seconds for record in study.records):
        return None
    for parent in _waiting(study, last_part):
        affordable = affordable_growth(parent, SAFE_SHARE * seconds_left)
        if affordable >= LEAST_GROWTH:
            return Promotion(parent, min(affordable, GROWTH))
    return None


def hasty_guess(study: FamilyStudy, usual: float, seconds_left: float) -> Promotion | None:
    """Returns a promotion of the study's guess, if that came so early that it got far less time than trials get now.

    It would otherwise lose to worse values that were trained for longer.
    """
    guess = next(iter(study.suggestions), study.values_of(Entry(study.name, {})))
    for record in study.records:
        hasty = record.cut_short and 0 < GROWTH * record.planned < usual
        if hasty and record.values == guess and _is_waiting(record, study):
            promotion = Promotion(record, usual / record.planned)
            return promotion if record.seconds + usual < SAFE_SHARE * seconds_left else None
    return None


def _is_waiting(record: TrialRecord, study: FamilyStudy) -> bool:
    had_it = [*study.promoted, *((other.values, other.level - 1) for other in study.records)]
    return (record.values, record.level) not in had_it


def _waiting(study: FamilyStudy, last_part: bool) -> list[TrialRecord]:
    """Lists the trials that have earned more time and have not had it, the highest level first."""
    scored = sorted((record for record in study.records if record.run), key=lambda record: record.score)
    earned = scored[:1] if last_part or (scored and scored[0].level) else []
    for level in sorted({record.level for record in scored}, reverse=True):
        rivals = [record for record in study.records if record.level == level and record.objective is not None]
        earned += [record for record in scored if record.level == level][: (len(rivals) + 1) // GROWTH]
    return [record for record in earned if record.cut_short and _is_waiting(record, study)]
