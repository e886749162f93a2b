"""What the user asks of the runs: limits, a cost axis, prices and a chip."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ecc import measures
from ecc.analysis.economics import Prices, read_preset
from ecc.errors import NoPrices, check_amount, one_of, require
from ecc.io.files import as_path, yaml_mapping
from ecc.measures import Limits
from ecc.scores import metrics
from ecc.targets.target import Target


@dataclass(frozen=True)
class Question:
    """What the user wants to know. The fields are `evaluate`'s settings."""

    limit: Limits = field(default_factory=Limits)
    cost: str = "flops"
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
        alarms = "false_alarms" in self.limit
        require(self.metric != "recall" or alarms, "metric=recall needs a limit, such as limit.false_alarms=0.05.")
        require(
            not self.ruled or (self.metric == "error" and not alarms),
            "economics.costs, .priors and .reject_cost set the threshold themselves. Leave out them or the metric.",
        )
        one_of("cost", self.cost, measures.axes())
        for name in measures.from_source("target") if self.target is None else ():
            remedy = "needs a chip. Add target=cortex-m0plus, cortex-m4f or rv32imc."
            require(self.cost != name, f"cost={name} {remedy}")
            require(name not in self.limit, f"limit.{name} {remedy}")
        for name in ("error_cost", "reject_cost", "volume"):
            if getattr(self, name) is not None:
                check_amount(f"economics.{name}", getattr(self, name))
        for key, value in (
            ("limit.total_cost", self.limit.get("total_cost")),
            ("economics.reject_cost", self.reject_cost),
        ):
            require(value is None or self.priced, f"{key} needs the price of an error. Add economics.error_cost.")

    @classmethod
    def of(
        cls,
        limit: Any = None,
        prices: Any = "paper",
        costs: Any = None,
        priors: Any = None,
        cost: str | None = None,
        target: Any = None,
        **rest: Any,
    ) -> "Question":
        """Builds a question from a user's words: limits with units, and presets, targets or costs by name or file."""
        limit = Limits.of(limit)
        prices = prices if isinstance(prices, Prices) else Prices(**read_preset(prices))
        costs = by_class(costs, "economics.costs")
        priors = by_class(priors, "economics.priors")
        if target is not None:
            target = Target.of(target)
            limit = limit.within(target.room)
            prices = replace(prices, speed=target.clock)
        cost = cost or ("flops" if target is None else "cycles")
        return cls(limit, cost, prices, costs=costs, priors=priors, target=target, **rest)

    def require_prices(self, known: bool) -> None:
        """Refuses to judge by the prices of columns that have none."""
        if not known and (asked := self.asks_about(*measures.from_source("prices"))):
            raise NoPrices(f"{asked[0]} needs the price of each column. Train or search with data.costs=FILE.")

    def asks_about(self, *names: str) -> list[str]:
        """Gives those of the measures that are the axis or have a limit."""
        return [name for name in names if name == self.cost or name in self.limit]

    @property
    def timed(self) -> bool:
        """Tells whether the runs' C must be timed on this machine."""
        return self.target is None and bool(self.asks_about(*measures.from_source("timing")))

    @property
    def work(self) -> str:
        """Names the measure that computing is paid by."""
        return "flops" if self.target is None else "cycles"

    @property
    def ruled(self) -> bool:
        """Tells whether it asks for a cost-aware rule."""
        return not (self.costs is None and self.priors is None and self.reject_cost is None)

    @property
    def priced(self) -> bool:
        return self.error_cost is not None or self.costs is not None


def by_class(value: Any, key: str) -> Mapping[Any, Any] | None:
    """Reads prices by class from a mapping, text in braces, a YAML or JSON file, or a table."""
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
