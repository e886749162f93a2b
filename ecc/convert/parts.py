"""Looking inside a scikit-learn estimator that is made of others."""

from collections.abc import Iterator
from typing import Any

ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")


def is_frozen(estimator: Any) -> bool:
    """Tells a FrozenEstimator by its name, since importing scikit-learn takes seconds that other runs need not pay."""
    return any(kind.__name__ == "FrozenEstimator" for kind in type(estimator).__mro__)


def kind_of(estimator: Any) -> str:
    """Returns the name of a library's class. It is "" for a user's class, which may behave otherwise."""
    from_library = type(estimator).__module__.startswith(("sklearn.", "lightgbm.", "xgboost.", "ecc."))
    return type(estimator).__name__ if from_library else ""


def parts_of(value: Any) -> Iterator[Any]:
    """Yields every estimator or other object among the settings, outermost first, but opens no FrozenEstimator."""
    if isinstance(value, dict | list | tuple):
        for element in value.values() if isinstance(value, dict) else value:
            yield from parts_of(element)
    elif not isinstance(value, type):
        yield value
        if hasattr(value, "get_params") and not is_frozen(value):
            yield from parts_of(value.get_params(deep=False))


def settings_of(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yields the name and value of each setting of each part that will be fitted, and a search's candidates."""
    for key, value in estimator.get_params().items():
        if _last_name(key) in ("param_grid", "param_distributions"):
            for grid in [value] if isinstance(value, dict) else value:
                yield from _candidates(grid)
        else:
            yield _last_name(key), value


def _candidates(grid: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, options in grid.items():
        if isinstance(options, list | tuple):
            yield from ((_last_name(key), option) for option in options)


def _last_name(key: str) -> str:
    """Returns the C of svc__C."""
    return key.rpartition("__")[2]


def _active_steps(pipeline: Any) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def steps_of(estimator: Any) -> list[Any]:
    """Returns what a row passes through, in order. It opens pipelines, FrozenEstimators and finished searches."""
    if is_frozen(estimator):
        return steps_of(estimator.estimator)
    if kind_of(estimator) == "Pipeline":
        return [inner for step in _active_steps(estimator) for inner in steps_of(step)]
    if kind_of(estimator).endswith("SearchCV") and hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    return [estimator]


def frozen_reader(value: Any) -> Any:
    """Returns the FrozenEstimator that reads the estimator's input as it comes, or None."""
    if is_frozen(value):
        return value
    if kind_of(value) == "Pipeline":
        inner = _active_steps(value)[:1]
    elif hasattr(value, "get_params") and not isinstance(value, type) and kind_of(value) != "ColumnTransformer":
        inner = list(value.get_params(deep=False).values())
    else:
        inner = list(value) if isinstance(value, list | tuple) else []
    return next((reader for reader in map(frozen_reader, inner) if reader is not None), None)


def is_fitted(part: Any) -> bool:
    """Tells whether it has attributes such as `coef_`. `check_is_fitted` would also pass what needs no fitting."""
    if is_frozen(part) or not hasattr(part, "get_params"):
        return False
    learned = vars(part).keys() - part.get_params(deep=False).keys()
    return any(name.endswith("_") and not name.startswith("__") for name in learned)
