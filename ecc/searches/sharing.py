"""Which study gets the next trial: first a budget is picked, and then a family within it.

Both picks follow one rule. Each rival has a claim on the time, and the one that has had the fewest seconds for its
claim goes next. A budget's claim is its fixed share. A family's claim follows its results.
"""

from collections.abc import Sequence

from ecc.searches.budgets import Budget
from ecc.searches.studies import FamilyStudy

HEAD_START = 0.5  # seconds that every study counts as having had, so that the first trials go in order of promise
# An objective is near the best if it is within this share of it, or within this much of it where the best is near 0.
NEAR_SHARE = 0.1
NEAR_AMOUNT = 0.002
LEADERS_PRIOR = 0.5  # a family that leads counts as promising, whatever was expected of it
LEAST_CLOSENESS = 0.02  # a family that is far behind still gets a trial now and then


def next_study(budgets: Sequence[Budget], studies: Sequence[FamilyStudy], overhead: float = 0) -> FamilyStudy | None:
    """Returns the study that is furthest behind its claim, or None once the user's own budget is exhausted.

    Any trial takes the `overhead`, in seconds. The larger that is, the longer an unlikely family waits for its first.
    """

    def within(budget: Budget) -> list[FamilyStudy]:
        return [study for study in studies if study.budget is budget]

    def is_open(budget: Budget) -> bool:
        return any(not study.exhausted for study in within(budget))

    def seconds_for_its_share(budget: Budget) -> float:
        return (sum(study.seconds_used for study in within(budget)) + budget.delay) / budget.share

    if not is_open(budgets[0]):
        return None
    budget = min(filter(is_open, budgets), key=seconds_for_its_share)
    best = min((objective for study in within(budget) for objective in study.objectives), default=0)
    rivals = [study for study in within(budget) if not study.exhausted]
    return min(rivals, key=lambda study: (study.seconds_used + HEAD_START + overhead) / claim(study, best))


def claim(study: FamilyStudy, best: float) -> float:
    """Returns a study's claim on its budget's time, where `best` is the lowest objective in that budget."""
    objectives = study.objectives
    promise = study.space.promise
    if not objectives:
        return promise / (1 + study.misses)
    trials = len(objectives)

    # The gap is 1 at the edge of what is near the best. That edge lies further out while the family is barely tuned.
    yet_to_gain = (promise / trials) ** 2 / 2
    gap = (min(objectives) - best) / ((NEAR_SHARE + yet_to_gain) * best + NEAR_AMOUNT)

    novelty = (len(set(objectives)) / trials) ** 2  # falls where other values keep giving the same model
    prior = max(promise, LEADERS_PRIOR / (1 + gap))  # what is expected of the family
    closeness = LEAST_CLOSENESS + 1 / (1 + gap**2 * trials)  # falls with the gap, the faster the more trials show it
    return novelty * prior * closeness
