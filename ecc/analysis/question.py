"""What the user asks of the runs: limits, a cost axis, prices and a chip."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ecc.analysis.economics import Prices, read_preset
from ecc.analysis.points import AXES, ON_CHIP, Axis
from ecc.errors import NoPrices, check_amount, one_of, require
from ecc.io.files import as_path, yaml_mapping
from ecc.io.units import OF_LIMITS
from ecc.scores import metrics
from ecc.targets.target import Target

SHARES = "error", "false_alarms"


@dataclass(frozen=True)
class Limits:
    """Hard limits on a point's means. `error` is on the rows that choose.

    Each may also be given as text with a unit, such as "20kB", "200k", "5%" or "50us".
    """

    flops: float | None = None
    flops_worst: float | None = None
    bytes: float | None = None
    latency_us: float | None = None
    error: float | None = None
    total_cost: float | None = None
    flash: float | None = None
    ram: float | None = None
    instructions: float | None = None
    cycles: float | None = None
    cycles_worst: float | None = None
    input_cost: float | None = None
    false_alarms: float | None = None  # every model meets it, by its threshold

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            if isinstance(value, str):
                value = OF_LIMITS[name].read(f"limit.{name}", value)
                object.__setattr__(self, name, value)
            check_amount(f"limit.{name}", value)
            require(value <= 1 or name not in SHARES, f"limit.{name}={value} must be a fraction: 0.05 is 5%.")

    def given(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def within(self, room: Mapping[str, float]) -> "Limits":
        """With the tighter of each."""
        return replace(self, **{name: min(value, self.given().get(name, value)) for name, value in room.items()})

    def excess(self, values: Mapping[str, Any]) -> float:
        """The largest ratio of a figure to its limit, or 0 within them all. A missing figure is beyond any limit."""
        over = ((values[name], getattr(self, name)) for name in self.broken(values))
        return max((math.inf if value is None else value / (limit or 1e-12) for value, limit in over), default=0)

    def broken(self, values: Mapping[str, Any]) -> list[str]:
        limits = ((name, limit) for name, limit in self.given().items() if name != "false_alarms")
        return [name for name, limit in limits if values[name] is None or values[name] > limit]


@dataclass(frozen=True)
class Question:
    """What the user wants to know. The fields are `evaluate`'s settings."""

    limit: Limits = Limits()
    cost: Axis = "flops"
    prices: Prices = Prices()
    error_cost: float | None = None
    costs: Mapping[Any, Any] | None = None
    priors: Mapping[Any, float] | None = None
    reject_cost: float | None = None
    volume: float | None = None  # samples a year
    target: Target | None = None
    metric: metrics.Name = "error"
    positive: Any = None  # the class that the metric is about

    def __post_init__(self) -> None:
        one_of("metric", self.metric, metrics.NAMES)
        alarms = self.limit.false_alarms is not None
        require(self.metric != "recall" or alarms, "metric=recall needs a limit, such as limit.false_alarms=0.05.")
        require(
            not self.ruled or (self.metric == "error" and not alarms),
            "economics.costs, .priors and .reject_cost set the threshold themselves. Leave out them or the metric.",
        )
        one_of("cost", self.cost, AXES)
        for name in ON_CHIP if self.target is None else ():
            remedy = "needs a chip. Add target=cortex-m0plus, cortex-m4f or rv32imc."
            require(self.cost != name, f"cost={name} {remedy}")
            require(name not in self.limit.given(), f"limit.{name} {remedy}")
        for name in ("error_cost", "reject_cost", "volume"):
            if getattr(self, name) is not None:
                check_amount(f"economics.{name}", getattr(self, name))
        for key, value in (("limit.total_cost", self.limit.total_cost), ("economics.reject_cost", self.reject_cost)):
            require(value is None or self.priced, f"{key} needs the price of an error. Add economics.error_cost.")

    @classmethod
    def of(
        cls,
        limit: Any = None,
        prices: Any = "paper",
        costs: Any = None,
        priors: Any = None,
        cost: Axis | None = None,
        target: Any = None,
        **rest: Any,
    ) -> "Question":
        """Also takes a dictionary of limits, a preset's or a target's name or file, and costs or priors in a file."""
        if not isinstance(limit, Limits):
            for name in limit or {}:
                one_of("limit", name, asdict(Limits()))
            limit = Limits(**limit or {})
        prices = prices if isinstance(prices, Prices) else Prices(**read_preset(prices))
        costs, priors = by_class(costs, "economics.costs"), by_class(priors, "economics.priors")
        if target is not None:
            target = Target.of(target)
            limit, prices = limit.within(target.room), replace(prices, speed=target.clock)
        cost = cost or ("flops" if target is None else "cycles")
        return cls(limit, cost, prices, costs=costs, priors=priors, target=target, **rest)

    def require_prices(self, known: bool) -> None:
        """Refuses to judge by the prices of columns that have none."""
        if not known and (self.cost == "input_cost" or self.limit.input_cost is not None):
            raise NoPrices("input_cost needs the price of each column. Train or search with data.costs=FILE.")

    @property
    def work(self) -> Axis:
        """What computing is paid by."""
        return "flops" if self.target is None else "cycles"

    @property
    def ruled(self) -> bool:
        """Whether it asks for a cost-aware rule."""
        return not (self.costs is None and self.priors is None and self.reject_cost is None)

    @property
    def priced(self) -> bool:
        return self.error_cost is not None or self.costs is not None


def by_class(value: Any, key: str) -> Mapping[Any, Any] | None:
    """From a mapping, text in braces, a YAML or JSON file, or a table whose first column names the true class."""
    if value is None or isinstance(value, Mapping):
        return value
    if isinstance(value, str) and value.lstrip().startswith("{"):
        # Hydra's users leave out the space after a colon, which YAML needs. Quoted text is left alone.
        return yaml_mapping(re.sub(r"""('[^']*'|"(?:\\.|[^"\\])*")|:""", lambda found: found[1] or ": ", value), key)
    path = as_path(value)
    require(path.is_file(), f"{key}={value} is neither a file nor a mapping in braces, such as {{a:{{b:50}}}}.")
    from ecc.data.readers.delimited import read_settings
    from ecc.data.tables.class_table import read_class_table

    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return read_settings(path)
    return read_class_table(path, matrix=key.endswith("costs"))
