"""The commands that the page prints. Their paths are absolute, so that they run from any folder."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ecc.analysis.comparison import Comparison
from ecc.analysis.economics import Prices
from ecc.analysis.question import Question
from ecc.analysis.report.retraining import training_words
from ecc.runs.record import Run
from ecc.targets.target import Target

RULES = "rules"  # the folder of the thresholds of runs other than the choice


def words(settings: Mapping[str, Any]) -> str:
    return shlex.join(f"{key}={_text(value)}" for key, value in settings.items() if value is not None)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        names = (str(name).replace("'", "''") for name in value)
        return "{" + ",".join(f"'{name}':{_text(own)}" for name, own in zip(names, value.values())) + "}"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def train_command(run: Run) -> str | None:
    """Returns the command that trains this one model again from an empty store, or None where no command can."""
    settings = training_words(run)
    return settings and f"ecc train {settings}"


def evaluate_command(decision: Comparison, folder: Path) -> str:
    """With all of the question that a reader cannot move."""
    asked, store = decision.question, decision.points[0].runs[0].folder.parent
    settings: dict[str, Any] = {"store": store.absolute(), "out": folder.parent.absolute(), **_target(asked.target)}
    settings |= {"metric": None if asked.metric == "error" else asked.metric, "positive": asked.positive}
    settings["limit.false_alarms"] = asked.limit.false_alarms
    usual = asdict(Prices(speed=asked.prices.speed) if asked.target else Prices())
    economics = {key: value for key, value in asdict(asked.prices).items() if value != usual[key]}
    economics |= {key: getattr(asked, key) for key in ("costs", "priors", "reject_cost", "volume")}
    return f"ecc evaluate {words(settings | {f'economics.{key}': value for key, value in economics.items()})}"


def movable_words(asked: Question) -> str:
    limits = {f"limit.{name}": most for name, most in asked.limit.given().items() if name != "false_alarms"}
    return words({"cost": asked.cost, **limits, "economics.error_cost": asked.error_cost})


def _target(target: Target | None) -> dict[str, Any]:
    """By its core and what differs from that, since a user's file may be anywhere. Its room is among the limits."""
    if target is None:
        return {}
    usual = Target.of({"core": target.core})
    own = {key: getattr(target, key) for key in ("compiler", "clock") if getattr(target, key) != getattr(usual, key)}
    own |= {} if target.flags == usual.flags else {"flags": shlex.join(target.flags)}
    return {"target": target.core} | {f"target.{key}": value for key, value in own.items()}


def rule_file(decision: Comparison, run: Run) -> str | None:
    """Within the report's folder. A metric's threshold fits one run, and a cost-aware rule any."""
    if decision.metric and decision.metric.thresholded:
        return "rule.json" if run is decision.run else f"{RULES}/{run.folder.name}.json"
    return "rule.json" if decision.cost_rule else None


def run_words(decision: Comparison, run: Run, folder: Path) -> str:
    """What `predict` and `export` need to ship a run as it was judged."""
    rule = rule_file(decision, run)
    return words({"run": run.folder.absolute(), "rule": rule and folder.absolute() / rule})


def predict_words(decision: Comparison, folder: Path) -> str | None:
    """They label the user's own file, if the data came from one."""
    source = decision.data["source"]
    path = source.get("data.test_path") or source.get("data.path")
    return words({"input": path, "output": folder.absolute() / "labels.csv"}) if path else None
