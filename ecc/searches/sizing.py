"""A candidate's costs before it is trained, and the largest size of it that fits."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ecc.data.tables.prices import ColumnPrices
from ecc.errors import NotApplicable
from ecc.learners import Learner, Pipeline, WindowStatistics
from ecc.learners.space import Range
from ecc.runs.store import PlannedRun
from ecc.searches.budgets import MEANS, Limits, excess
from ecc.searches.front_ends import KIND, front_knob
from ecc.searches.recipes import COMPONENTS, FEATURES, NUMBERS, Recipe
from ecc.searches.workshop import Ended, Outcome, Workshop
from ecc.stages.foreign import foreign_part

EMULATED_ROWS = 16  # on which a sketch's C is run
# The most of the time that a front end gets: before any model, one that can grow, and a convolutional net.
SHARE, SHARE_OF_A_SIZED, SHARE_OF_A_NET = 0.96, 0.8, 0.55


def largest(low: int, high: int, overshoot: Callable[[int], float]) -> int | None:
    """The largest size whose overshoot, which rises with it, is at most 1. Beyond 30, one within 3% of that."""
    if overshoot(high) <= 1:
        return high
    if overshoot(low) > 1:
        return None
    for step in range(40):
        if high - low <= max(1, low // 30):
            break
        under, over = (math.log(max(overshoot(size), 1e-9)) for size in (low, high))
        guess = low * (high / low) ** (-under / (over - under) if step % 3 < 2 else 0.5)
        middle = min(max(int(guess), low + max(1, low // 30)), high - 1)
        low, high = (middle, high) if overshoot(middle) <= 1 else (low, middle)
    return low


def sized(recipe: Recipe, room: Limits, shop: Workshop) -> tuple[Recipe, dict[str, float]]:
    """With its size lowered to fit the room, and failing that its features; and the costs that it should then have."""
    if min(room.values()) == math.inf or not recipe.space.predictable:
        return recipe, {}
    knobs = [recipe.space.size] if recipe.space.size else []
    knobs += [COMPONENTS] if recipe.values.get(FEATURES, "none") != "none" else []
    knobs += filter(None, [front_knob(recipe.values)])
    for knob in knobs:
        own = recipe.space.settings.get(knob)
        low = int(own.smallest) if isinstance(own, Range) else 1
        costs = cache(lambda size, base=recipe, knob=knob: expected(base.but(**{knob: size}), shop))
        size = largest(low, recipe.values[knob], lambda size, costs=costs: _overshoot(costs(size), room))  # type: ignore[misc]
        recipe = recipe.but(**{knob: size or low})
        if size:
            return recipe, costs(size)
    if _overshoot(least := expected(recipe, shop), room) > 1:
        raise Ended(Outcome.UNFIT, f"At its smallest it is {_overshoot(least, room):,.2f} times the limits.")
    return recipe, least


def front_sized(recipe: Recipe, limits: Limits, room: Limits, shop: Workshop) -> Recipe:
    """With a front end that leaves its model a share of the time. One of each kind is measured, to price a FLOP."""
    if (knob := front_knob(recipe.values)) is None or room["flops"] == math.inf:
        return recipe
    whole = recipe.values[NUMBERS].startswith("int")
    probe, key = (
        recipe.probe.but(**{NUMBERS: "int8" if whole else "float32"}),
        ("front end", recipe.values[KIND], whole),
    )
    flops, figures = shop.shared.get(key, lambda: (_front_flops(probe, shop), measured_sketch(probe.sketch, shop)))[0]
    timed = {name: most for name, most in limits.items() if name.removesuffix("_worst") in MEANS}
    counted = figures["flops"] if recipe.space.sketched else flops  # as `expected` counts it
    share = SHARE_OF_A_NET if recipe.space.along_time else SHARE_OF_A_SIZED if recipe.space.size else SHARE
    allowed = share * flops / max(excess(figures, timed), counted / room["flops"])
    size = largest(1, recipe.values[knob], cache(lambda size: _front_flops(recipe.but(**{knob: size}), shop) / allowed))
    return recipe.but(**{knob: size or 1})


def _front_flops(recipe: Recipe, shop: Workshop) -> float:
    """In floats. Which statistics are chosen depends on the rows."""
    if (front := recipe.front_end) is None:
        return 0
    trainer, steps = (shop.trainer, front.parts()) if isinstance(front, WindowStatistics) else (shop.sketcher, [front])
    return trainer.fit_once(Pipeline(*steps)).model.ops().flops


def _overshoot(costs: dict[str, float], room: Limits) -> float:
    return excess(costs, {name: room[name] for name in costs})


def expected(recipe: Recipe, shop: Workshop) -> dict[str, float]:
    """Those of the counted costs that can be foreseen."""
    prices = ColumnPrices.of(shop.setting.data.schema.columns)
    if recipe.space.estimate:
        own = recipe.space.estimate(recipe.classifier, recipe.fitted_on)
        flops = own.flops + _front_flops(recipe, shop)
        costs = {"flops": flops, "flops_worst": flops, "bytes": own.bytes * recipe.bytes_kept}
        return costs | ({"input_cost": prices.total} if prices and recipe.space.weights else {})
    try:
        sketch = shop.sketcher.fit(recipe.sketch)
    except NotApplicable:  # bits=8 gains nothing on the smallest
        sketch = shop.sketcher.fit(recipe.but(**{NUMBERS: "float32"}).sketch)
    if foreign_part(sketch.model) or sketch.model.branches:
        return {}
    flops = sketch.model.ops().flops + shop.trainer.train.classes
    costs = {"flops": flops, "flops_worst": flops, "bytes": sketch.model.n_bytes()}
    if prices:
        costs["input_cost"] = float(prices(np.asarray(shop.sketcher.read(sketch, shop.held[np.arange(1)])))[0])
    return costs


def measured_sketch(sketch: Learner, shop: Workshop) -> dict[str, Any]:
    """The figures of a sketch's C, which takes the flash, the RAM and about the time that the model's will."""
    data, few = shop.sketcher.data, shop.held[np.arange(min(EMULATED_ROWS, len(shop.held)))]
    with TemporaryDirectory(prefix="ecc-") as store:
        small = replace(data, val=few, test=few, folds=None)
        run = shop.run(PlannedRun.of(Path(store), sketch, small, shop.setting.seed))
        return shop.rater.rate(run, {}).figures
