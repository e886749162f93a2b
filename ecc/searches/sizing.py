"""A candidate's costs before it is trained, and the largest size of it that fits."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ecc.data.tables.prices import ColumnPrices
from ecc.errors import NotApplicable
from ecc.learners import Dilated, Learner, Pipeline, WindowStatistics, naming
from ecc.learners.space import Range
from ecc.measures import MEASURES, Figures, Limits
from ecc.runs.store import PlannedRun
from ecc.searches.caps import is_uncapped, overshoot
from ecc.searches.context import TrialContext
from ecc.searches.front_ends import KIND, front_bytes, front_knob
from ecc.searches.recipes import COMPONENTS, HOP, NUMBERS, Recipe
from ecc.stages.foreign import foreign_part

Costs = dict[str, float]  # some of the counted costs

EMULATED_ROWS = 16  # on which a sketch's C is run
EMULATED_LONG_ROWS = 2  # of a signal or of images. Each takes long, and as long as any other
MOST_STEPS = 40  # of the search for a size
PRECISION = 30  # a size is found to within one part in so many, since each step may train a sketch
# The most of the time that a front end gets, by the model behind it.
SHARE_BEFORE_A_NET = 0.55
SHARE_BEFORE_A_SIZED = 0.8  # one that can grow into what is left
SHARE_BEFORE_OTHERS = 0.96


def largest(low: int, high: int, excess: Callable[[int], float]) -> int | None:
    """Returns the largest size whose `excess`, which rises with it, is at most 1; beyond 30, one within 3% of that."""
    if excess(high) <= 1:
        return high
    if excess(low) > 1:
        return None
    for step in range(MOST_STEPS):
        tolerance = max(1, low // PRECISION)
        if high - low <= tolerance:
            break
        # Costs are nearly a power of the size, so this interpolates in logarithms. Each third step halves, to be safe.
        under = math.log(max(excess(low), 1e-9))
        over = math.log(max(excess(high), 1e-9))
        share = 0.5 if step % 3 == 2 else -under / (over - under)
        middle = min(max(int(low * (high / low) ** share), low + tolerance), high - 1)
        if excess(middle) <= 1:
            low = middle
        else:
            high = middle
    return low


def sized(recipe: Recipe, caps: Limits, context: TrialContext) -> tuple[Recipe, Costs]:
    """Lowers the recipe's size to fit the caps, and failing that its features. Returns it with its expected costs.

    If it cannot fit, it comes back at its smallest, with costs beyond the caps.
    """
    if is_uncapped(caps) or not recipe.space.predictable:
        return recipe, {}
    knobs = recipe.space.size, COMPONENTS if recipe.reduces_features else None, front_knob(recipe.values)
    for knob in filter(None, knobs):
        recipe, costs = _lowered(recipe, knob, caps, context)
        if costs is not None:
            return recipe, costs
    return recipe, expected_costs(recipe, context)


def _lowered(recipe: Recipe, knob: str, caps: Limits, context: TrialContext) -> tuple[Recipe, Costs | None]:
    """Lowers one setting until the recipe fits. If even its least is too much, returns that and no costs."""
    allowed = recipe.space.settings.get(knob)
    least = int(allowed.smallest) if isinstance(allowed, Range) else 1

    @cache
    def costs_at(size: int) -> Costs:
        return expected_costs(recipe.with_value(knob, size), context)

    size = largest(least, recipe.values[knob], lambda size: overshoot(costs_at(size), caps))
    if not size:
        return recipe.with_value(knob, least), None
    return recipe.with_value(knob, size), costs_at(size)


def front_sized(recipe: Recipe, limits: Limits, caps: Limits, context: TrialContext) -> Recipe:
    """Cuts a signal's front end until it leaves its model a share of the time."""
    knob = front_knob(recipe.values)
    if knob is None or caps["flops"] == math.inf:
        return recipe

    # One front end of each kind is measured, to learn how much of the limits one of its FLOPs takes.
    probe = recipe.probe.with_value(NUMBERS, "int8" if recipe.is_integer else "float32")
    (probe_flops, figures), _ = context.shared.get(
        ("front end", recipe.values[KIND], recipe.is_integer, recipe.values.get(HOP), context.question.target),
        lambda: (_front_flops(probe, context), measured_sketch(probe.sketch, context)),
    )
    limits_on_work = limits.only(name for name in limits if MEASURES[name].kind in ("mean", "worst"))
    counted_flops = figures["flops"] if recipe.space.sketched else probe_flops  # as `expected_costs` counts them
    probe_excess = max(limits_on_work.excess(figures), counted_flops / caps["flops"])

    if recipe.space.along_time:
        share = SHARE_BEFORE_A_NET
    elif recipe.space.size:
        share = SHARE_BEFORE_A_SIZED
    else:
        share = SHARE_BEFORE_OTHERS
    allowed_flops = share * probe_flops / probe_excess

    @cache
    def excess_at(size: int) -> float:
        return _front_flops(recipe.with_value(knob, size), context) / allowed_flops

    return recipe.with_value(knob, largest(1, recipe.values[knob], excess_at) or 1)


def _front_flops(recipe: Recipe, context: TrialContext) -> float:
    """Counts the FLOPs of the recipe's front end, in floats."""
    front = recipe.front_end
    if front is None:
        return 0
    if isinstance(front, WindowStatistics | Dilated):  # the rows decide which features stay, so it gets them all
        return context.trainer.fit_once(Pipeline(*front.parts())).model.ops().flops
    return context.sketcher.fit_once(Pipeline(front)).model.ops().flops


def expected_costs(recipe: Recipe, context: TrialContext) -> Costs:
    """Returns those of the counted costs that can be foreseen, by the family's formula or from a sketch."""
    prices = ColumnPrices.of(context.data.schema.columns)
    if recipe.space.estimate:
        estimate = recipe.space.estimate(recipe.classifier, recipe.fitted_on)
        flops = estimate.flops + _front_flops(recipe, context)
        size = estimate.bytes * recipe.bytes_kept + front_bytes(recipe.front_end)
        costs = {"flops": flops, "flops_worst": flops, "bytes": size}
        if prices and recipe.space.weights:  # a matrix reads every column
            costs["input_cost"] = prices.total
        return costs

    try:
        sketch = context.sketcher.fit(recipe.sketch)
    except NotApplicable:  # bits=8 gains nothing on the smallest. Any other cause is raised again by this fit
        sketch = context.sketcher.fit(recipe.with_value(NUMBERS, "float32").sketch)
    if foreign_part(sketch.model) or sketch.model.branches:
        return {}
    flops = sketch.model.ops().flops + context.trainer.train.classes
    costs = {"flops": flops, "flops_worst": flops, "bytes": sketch.model.n_bytes()}
    if prices:
        columns_read = context.sketcher.read(sketch, context.choosing_rows[np.arange(1)])
        costs["input_cost"] = float(prices(np.asarray(columns_read))[0])
    return costs


def measured_sketch(sketch: Learner, context: TrialContext) -> Figures:
    """Returns the figures of a sketch's C, which takes the flash, the RAM and about the time that the model's will."""
    key = "measured sketch", naming.cache_key(sketch), context.question.target
    return context.shared.get(key, lambda: _built_and_measured(sketch, context))[0]


def _built_and_measured(sketch: Learner, context: TrialContext) -> Figures:
    rows = context.choosing_rows
    schema = context.data.schema
    two_will_do = (schema.signal or schema.image_shape) and not context.question.unknown  # a guard's limits need more
    few = rows[np.arange(min(EMULATED_LONG_ROWS if two_will_do else EMULATED_ROWS, len(rows)))]
    data = replace(context.sketcher.data, val=few, test=few, folds=None, streams=())
    with TemporaryDirectory(prefix="ecc-") as store:
        run = context.run(PlannedRun.of(Path(store), sketch, data, context.inputs.seed))
        return context.rate(run, Limits()).figures
