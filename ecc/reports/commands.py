"""The commands that the page prints. Their paths are absolute, so that they run from any folder."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ecc.analysis.comparison import Comparison
from ecc.analysis.economics import Prices
from ecc.analysis.question import Question
from ecc.io.words import quoted_name, words
from ecc.reports.retraining import training_words
from ecc.runs.record import Run
from ecc.targets.target import Target


def train_command(run: Run) -> str | None:
    """Returns the command that trains this one model again from an empty store, or None where no command can."""
    settings = training_words(run)
    return settings and f"ecc train {settings}"


def evaluate_command(decision: Comparison, folder: Path) -> str:
    """Returns the command that writes the page anew, with all of the question that a reader cannot move."""
    asked = decision.question
    store = decision.points[0].runs[0].folder.parent
    settings: dict[str, Any] = {"store": store.absolute(), "out": folder.parent.absolute(), **_target(asked.target)}
    if decision.machine and not asked.target:
        settings["latency"] = True
    if asked.metric != "error":
        settings["metric"] = asked.metric
    settings["limit.false_alarms"] = asked.limit.get("false_alarms")
    usual = asdict(Prices(speed=asked.prices.speed) if asked.target else Prices())
    economics = {key: value for key, value in asdict(asked.prices).items() if value != usual[key]}
    economics |= {"reject_cost": asked.reject_cost, "volume": asked.volume}
    economics |= {key: _by_class(prices) for key in ("costs", "priors") if (prices := getattr(asked, key)) is not None}
    settings |= {f"economics.{key}": _plain(value) for key, value in economics.items()}
    return " ".join(["ecc evaluate", words(settings), *_positive(asked)])


def movable_words(asked: Question) -> str:
    limits = {f"limit.{name}": _plain(most) for name, most in asked.limit.items() if name != "false_alarms"}
    return words({"cost": asked.cost, **limits, "economics.error_cost": _plain(asked.error_cost)})


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _by_class(prices: Any) -> str:
    """Writes a mapping from classes on one line, whatever their names hold."""
    if not isinstance(prices, Mapping):
        return str(_plain(prices))
    return "{" + ",".join(f"{quoted_name(name)}:{_by_class(price)}" for name, price in prices.items()) + "}"


def _positive(asked: Question) -> list[str]:
    if asked.positive is None:
        return []
    name = str(asked.positive)
    return [words({"positive": name}) if name.isprintable() else shlex.quote(f"positive={quoted_name(name)}")]


def _target(target: Target | None) -> dict[str, Any]:
    """Names it by its core and what differs from that, as a user's file may be anywhere. Its room is in the limits."""
    if target is None:
        return {}
    usual = Target.of({"core": target.core})
    names = "name", "compiler", "clock"
    changed = {name: _plain(getattr(target, name)) for name in names if getattr(target, name) != getattr(usual, name)}
    if target.flags != usual.flags:
        changed["flags"] = shlex.join(target.flags)
    return {"target": target.core} | {f"target.{name}": value for name, value in changed.items()}


def run_words(decision: Comparison, run: Run) -> str:
    """Returns all that `export`, `predict` and `score` need to take a run as it was judged."""
    return words({"run": decision.judged(run).folder.absolute()})


def input_words(decision: Comparison, folder: Path) -> dict[str, str] | None:
    """Returns the other words of `predict` and of `score`, which read the user's own file if the data came from one."""
    source = decision.data["source"]
    if not (path := source.get("data.test_path") or source.get("data.path")):
        return None
    return {
        "predict": words({"input": path, "output": folder.absolute() / "labels.csv"}),
        "score": words({"input": path}),
    }
