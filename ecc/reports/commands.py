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
    question = decision.question
    store = decision.points[0].runs[0].folder.parent
    settings: dict[str, Any] = {"store": store.absolute(), "out": folder.parent.absolute()}
    settings |= _target_settings(question.target)
    if decision.machine and not question.target:
        settings["latency"] = True
    if question.metric != "error":
        settings["metric"] = question.metric
    settings["limit.false_alarms"] = question.limit.get("false_alarms")
    settings |= _economics_settings(question)
    return " ".join(["ecc evaluate", words(settings), *_positive_words(question)])


def _economics_settings(question: Question) -> dict[str, Any]:
    """Returns the prices that are not the defaults, but for that of an error. A target's clock sets the speed."""
    defaults = asdict(Prices(speed=question.prices.speed) if question.target else Prices())
    economics = {key: value for key, value in asdict(question.prices).items() if value != defaults[key]}
    economics |= {"reject_cost": question.reject_cost, "volume": question.volume}
    if question.costs is not None:
        economics["costs"] = _by_class(question.costs)
    if question.priors is not None:
        economics["priors"] = _by_class(question.priors)
    return {f"economics.{key}": _int_if_whole(value) for key, value in economics.items()}


def _int_if_whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _by_class(prices: Any) -> str:
    """Writes a mapping from classes on one line, whatever their names hold."""
    if not isinstance(prices, Mapping):
        return str(_int_if_whole(prices))
    return "{" + ",".join(f"{quoted_name(name)}:{_by_class(price)}" for name, price in prices.items()) + "}"


def _positive_words(question: Question) -> list[str]:
    if question.positive is None:
        return []
    name = str(question.positive)
    return [words({"positive": name}) if name.isprintable() else shlex.quote(f"positive={quoted_name(name)}")]


def _target_settings(target: Target | None) -> dict[str, Any]:
    """Names a target by its core and what differs from that, as a user's file may be anywhere.

    Its flash and RAM are left out, since they are among the limits.
    """
    if target is None:
        return {}
    usual = Target.of({"core": target.core})
    changed = {
        name: _int_if_whole(getattr(target, name))
        for name in ("name", "compiler", "clock")
        if getattr(target, name) != getattr(usual, name)
    }
    if target.flags != usual.flags:
        changed["flags"] = shlex.join(target.flags)
    return {"target": target.core} | {f"target.{name}": value for name, value in changed.items()}


def run_words(decision: Comparison, run: Run) -> str:
    """Returns all that `export`, `predict` and `score` need to take a run as it was judged."""
    return words({"run": decision.judged(run).folder.absolute()})


def input_words(decision: Comparison, folder: Path) -> dict[str, str] | None:
    """Returns the other words of `predict` and of `score`, which read the user's file if the data came from one."""
    source = decision.data["source"]
    if not (path := source.get("data.test_path") or source.get("data.path")):
        return None
    return {
        "predict": words({"input": path, "output": folder.absolute() / "labels.csv"}),
        "score": words({"input": path}),
    }
