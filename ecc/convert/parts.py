"""Looking inside a scikit-learn estimator that is made of others."""

from collections.abc import Iterator
from typing import Any

from ecc.convert.fingerprint.values import is_frozen

ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")


def kind_of(estimator: Any) -> str:
    """The name of a library's class. A user's class has none, since it may behave otherwise."""
    theirs = type(estimator).__module__.startswith(("sklearn.", "lightgbm.", "xgboost.", "ecc."))
    return type(estimator).__name__ if theirs else ""


def parts_of(value: Any) -> Iterator[Any]:
    """Every estimator or other object among the settings, outermost first. A FrozenEstimator is not opened."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_of(item)
    elif not isinstance(value, type):
        yield value
        if hasattr(value, "get_params") and not is_frozen(value):
            yield from parts_of(value.get_params(deep=False))


def settings_of(estimator: Any) -> Iterator[tuple[str, Any]]:
    """The settings of every part that will be fitted, each by its own name. A search's candidates are among them."""
    for key, value in estimator.get_params().items():
        name = key.rpartition("__")[2]
        if name in ("param_grid", "param_distributions"):
            for grid in [value] if isinstance(value, dict) else value:
                lists = {own: options for own, options in grid.items() if isinstance(options, list | tuple)}
                yield from ((own.rpartition("__")[2], option) for own in lists for option in lists[own])
        else:
            yield name, value


def steps_of(estimator: Any) -> list[Any]:
    """What a row passes through, in order, with pipelines, FrozenEstimators and finished searches opened."""
    if is_frozen(estimator):
        return steps_of(estimator.estimator)
    if kind_of(estimator) == "Pipeline":
        return [own for _, step in estimator.steps if step not in (None, "passthrough") for own in steps_of(step)]
    if kind_of(estimator).endswith("SearchCV") and hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    return [estimator]


def frozen_reader(value: Any) -> Any:
    """The FrozenEstimator that reads the estimator's input as it comes, or None."""
    if is_frozen(value):
        return value
    if kind_of(value) == "Pipeline":
        inner = [step for _, step in value.steps if step not in (None, "passthrough")][:1]
    elif hasattr(value, "get_params") and not isinstance(value, type) and kind_of(value) != "ColumnTransformer":
        inner = list(value.get_params(deep=False).values())
    else:
        inner = list(value) if isinstance(value, list | tuple) else []
    return next((found for found in map(frozen_reader, inner) if found is not None), None)


def is_fitted(part: Any) -> bool:
    """By scikit-learn's naming convention. `check_is_fitted` also says yes to whatever needs no fitting."""
    if is_frozen(part) or not hasattr(part, "get_params"):
        return False
    learned = vars(part).keys() - part.get_params(deep=False).keys()
    return any(name.endswith("_") and not name.startswith("__") for name in learned)
