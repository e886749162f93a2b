"""Quick models, for a search whose time ended before any trial had found one within the limits."""

from ecc.learners.space import Range, Values
from ecc.searches.arms import Arm
from ecc.searches.families import Families, our_families
from ecc.searches.front_ends import COUNT, STATISTICS
from ecc.searches.recipes import COMPONENTS, COPIES, FEATURES, TAUGHT

FOR_TABLES, FOR_OTHERS = ("tree", "ldc"), ("ldc", "tree")
# These train for as long as they are told to. The likeliest to be of use after a moment come first.
BRIEFLY_TRAINED = "logistic", "mlp", "extra_trees", "boosted", "forest", "convnet", "protonn", "lenet"
SECONDS = 0.3  # that a fit is meant to take
MOST_LEAVES = 64
POOLED = 32  # as the number of components, which leaves images of 8 × 8 pixels


def quick_families(asked: Families, table: bool) -> Families:
    """In the order in which to try them. Those that were asked for come first, unless a user redefined them."""
    ours, quickest = our_families(), FOR_TABLES if table else FOR_OTHERS
    allowed = [name for name in (*quickest, *BRIEFLY_TRAINED) if asked.get(name) == ours[name]]
    return {name: ours[name] for name in (*allowed[:2], *quickest)}


def quick_values(arm: Arm) -> Values:
    """The family's first values, without what takes long: copies, a teacher, deep trees and large images."""
    values = arm.first_values | {COPIES: 0, TAUGHT: False}
    if "leaves" in values:
        values["leaves"] = min(values["leaves"], MOST_LEAVES)
    if arm.problem.image_shape and arm.name not in ("convnet", "lenet"):
        values |= {FEATURES: "pool", COMPONENTS: POOLED}
    return values


def smallest_values(arm: Arm, values: Values) -> Values:
    """With every setting that makes the model smaller at its least."""
    knobs = arm.space.size, COMPONENTS, STATISTICS, COUNT, "leaves"
    ranges = {name: setting for name, setting in arm.settings.items() if name in knobs and isinstance(setting, Range)}
    return values | {name: setting.smallest for name, setting in ranges.items()}
