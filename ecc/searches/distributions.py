"""A family's settings in Optuna's terms.

Optuna knows each option by its repr. An option may be any object, and Optuna can store only plain ones.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from ecc.learners.space import Range, Values, short

Ranges = Mapping[str, Range | tuple[Any, ...]]  # for each setting, a range of numbers or a tuple of options


def distributions_of(ranges: Ranges) -> dict[str, BaseDistribution]:
    return {name: _distribution(allowed) for name, allowed in ranges.items()}


def _distribution(allowed: Range | tuple[Any, ...]) -> BaseDistribution:
    if not isinstance(allowed, Range):
        return CategoricalDistribution([repr(option) for option in allowed])
    if allowed.whole:
        return IntDistribution(int(allowed.low), int(allowed.high), log=allowed.low > 0)
    return FloatDistribution(allowed.low, allowed.high, log=allowed.low > 0)


def as_params(values: Values, ranges: Ranges) -> dict[str, Any]:
    """Returns a trial's values as Optuna's parameters."""
    return {name: value if isinstance(ranges[name], Range) else repr(value) for name, value in values.items()}


def as_values(params: Mapping[str, Any], ranges: Ranges) -> Values:
    """Returns Optuna's parameters as a trial's values. Fractions are cut to two digits."""
    return {name: _value(param, ranges[name]) for name, param in params.items()}


def _value(param: Any, allowed: Range | tuple[Any, ...]) -> Any:
    if not isinstance(allowed, Range):
        return next(option for option in allowed if repr(option) == param)
    return param if allowed.whole else min(max(short(param), allowed.low), allowed.high)


def lie_within(params: Mapping[str, Any], ranges: Ranges) -> bool:
    """Tells whether the parameters of an earlier search's trial could be drawn from today's ranges."""
    return params.keys() == ranges.keys() and all(_holds(ranges[name], param) for name, param in params.items())


def _holds(allowed: Range | tuple[Any, ...], param: Any) -> bool:
    if isinstance(allowed, Range):
        return not isinstance(param, str) and allowed.low <= param <= allowed.high
    return param in map(repr, allowed)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Keeps Optuna from announcing each new study, and leaves its logging as the user had it."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
