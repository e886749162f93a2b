"""Quick models: a search's first, and its last resort if its time ended before any model was within the limits."""

import math
from dataclasses import replace

from ecc.data.core import Schema
from ecc.learners.space import Range, Values
from ecc.measures import Limits
from ecc.searches.families import Families, our_families
from ecc.searches.front_ends import COUNTS, FRAME_COUNT, STATISTICS
from ecc.searches.giving import NamedTask
from ecc.searches.recipes import COMPONENTS, COPIES, FEATURES, TAUGHT
from ecc.searches.results import TrialOutcome
from ecc.searches.state import SearchState
from ecc.searches.studies import FamilyStudy, studies_within
from ecc.searches.trials import Trial

FOR_TABLES = "tree", "ldc"
FOR_OTHERS = "ldc", "tree"
FOR_ONE_CLASS = "pca_residual", "kmeans"
# These train for as long as they are told to. The likeliest to be of use after a moment come first.
BRIEFLY_TRAINED = "logistic", "mlp", "extra_trees", "boosted", "forest", "convnet", "protonn", "lenet"
MOST_ASKED_FOR = 2  # families that are tried before the quickest, since the time is already up
SECONDS = 0.3  # that a fit is meant to take
# On training rows with fewer of these, any first trial ends within seconds.
FEW_VALUES = 2**19
FEW_READINGS = 2**15
# The most that a quick model trains on, unless that leaves a class too few rows.
MOST_VALUES = 2**19
MOST_READINGS = 2**23
ROWS_A_CLASS = 30
MOST_LEAVES = 64
POOLED = 32  # as the number of components, which leaves images of 8 × 8 pixels


def first_trial(search: SearchState) -> NamedTask | None:
    """Returns the trial of a quick model, unless the search has a model or will soon have one anyway."""
    data = search.context.data
    quick_anyway = data.train.x.size < (FEW_READINGS if data.schema.signal else FEW_VALUES)
    if search.has_candidate or search.time.trials or quick_anyway or data.schema.background:
        return None
    quick = _quick_families(search.families, data.schema)
    asked = {name: family for name, family in quick.items() if search.families.get(name) == family}
    studies = studies_within(search.main_budget, asked, search.context, search.arithmetic)
    trials = (NamedTask(study.name, _quick_trial(study, _quick_values(study), search.limits)) for study in studies)
    return next(trials, None)


def _quick_trial(study: FamilyStudy, values: Values, limits: Limits) -> Trial:
    """Makes a trial that trains briefly, and on a sample if the rows are many."""
    problem = replace(study.problem, seconds=SECONDS)
    signal = problem.signal
    affordable = MOST_READINGS // math.prod(signal.shape) if signal else MOST_VALUES // problem.features
    rows = max(affordable, ROWS_A_CLASS * problem.classes)
    sampled = rows < problem.rows and not problem.hops
    return Trial(study.family, values, problem, limits, built_within=limits, rows=rows if sampled else None)


def needs_a_quick_model(search: SearchState) -> bool:
    """Tells whether no trial found a model within the limits, and time is why."""
    lacked_time = search.starved or search.without_a_run[TrialOutcome.SLOW] > 0 or search.time.left <= 0
    return lacked_time and not search.has_candidate


def train_a_quick_model(search: SearchState) -> None:
    """Trains quick models in this process until one is within the limits, however long that takes."""
    search.progress.say("No trial found a model within the limits in time, so a quick one is trained.")
    families = _quick_families(search.families, search.context.data.schema)
    studies = studies_within(search.main_budget, families, search.context, search.arithmetic)
    for study in studies:
        if _train_here(search, study, _quick_values(study), search.limits) == TrialOutcome.FINISHED:
            search.starved = True
            return
    for study in studies:  # one of these fits, or is the nearest
        _train_here(search, study, smallest_values(study, _quick_values(study)), Limits())
    if search.board.best:
        search.starved = True


def _train_here(search: SearchState, study: FamilyStudy, values: Values, limits: Limits) -> TrialOutcome:
    search.progress.update(study.name)
    result = search.context.do(_quick_trial(study, values, limits), seconds=None)
    search.progress.drop(study.name)
    search.add_result(study.name, result)
    return result.outcome


def _quick_families(asked: Families, schema: Schema) -> Families:
    """Returns the families to try, in order. Those that were asked for come first, unless a user redefined them."""
    ours = our_families()
    if schema.normal is not None:
        return {name: ours[name] for name in FOR_ONE_CLASS}
    quickest = FOR_TABLES if schema.columns else FOR_OTHERS
    allowed = [name for name in (*quickest, *BRIEFLY_TRAINED) if asked.get(name) == ours[name]]
    return {name: ours[name] for name in (*allowed[:MOST_ASKED_FOR], *quickest)}


def _quick_values(study: FamilyStudy) -> Values:
    """Returns the family's first values, without what takes long: copies, a teacher, deep trees and large images."""
    values = study.first_values | {COPIES: 0, TAUGHT: False}
    if "leaves" in values:
        values["leaves"] = min(values["leaves"], MOST_LEAVES)
    if study.problem.image_shape and study.name not in ("convnet", "lenet"):
        values |= {FEATURES: "pool", COMPONENTS: POOLED}
    return values


def smallest_values(study: FamilyStudy, values: Values) -> Values:
    """Returns the values with every setting that makes the model smaller at its least."""
    knobs = study.space.size, COMPONENTS, STATISTICS, COUNTS, FRAME_COUNT, "leaves"
    ranges = study.ranges.items()
    return values | {name: allowed.smallest for name, allowed in ranges if name in knobs and isinstance(allowed, Range)}
