"""`ecc evaluate`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from ecc.cli.config import Composer, Config
from ecc.cli.overrides import Request
from ecc.errors import EccError, require
from ecc.io.files import as_path

if TYPE_CHECKING:
    from ecc.analysis.decision import Question


def main(request: Request, composer: Composer) -> int:
    config = composer.single(_with_preset_file(request.single()))

    from ecc.analysis.decision import Decision
    from ecc.analysis.points import by_split, points
    from ecc.analysis.report.folder import write_report
    from ecc.cli.summary import show_decision, show_failures
    from ecc.cli.terminal import say, warn
    from ecc.runs.record import read_store

    question, store = _question(config), as_path(config["store"])
    runs, failures = read_store(store)
    if not runs:
        show_failures(failures)
        raise EccError(f"There are no finished runs in {store}. Train some first, or set store.")
    latencies, machine = dict[Path, float](), None
    if config["latency"] or question.cost == "latency_us" or question.limit.latency_us is not None:
        from ecc.cli.timing import time_runs

        latencies, machine = time_runs(runs, store, again=config["latency"] == "again")

    sets, answered = by_split(runs), 0
    for own in sets:
        decision = Decision(points(own, latencies), question)
        try:
            _ = decision.rule
        except EccError as error:  # a cost matrix names one data set's classes, and a store may hold several
            if len(sets) == 1:
                raise
            warn(f"{decision.data['name']} is left out: {error}")
            continue
        related = [failure for failure in failures if failure.split in (None, decision.data["split"])]
        folder = write_report(decision, as_path(config["out"]), related, machine)
        show_decision(decision)
        say(f"Report: {folder / 'report.html'}\n".strip())
        answered += 1
    show_failures(failures)
    return 0 if answered else 1


def _with_preset_file(values: dict[str, Any]) -> dict[str, Any]:
    """`economics` may name a YAML file, such as the one that `ecc calibrate` writes."""
    if not str(values.get("economics")).endswith((".yaml", ".yml")):
        return values
    path = as_path(values.pop("economics"))
    preset = _yaml(path.read_text(encoding="utf-8-sig"), str(path), yaml.SafeLoader)
    numbers = {key: _number(value) for key, value in preset.items() if key != "defaults"}
    return {f"economics.{key}": value for key, value in numbers.items()} | values


def _number(value: Any) -> Any:
    """YAML takes 1e7, with no point in it, for text."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _question(config: Config) -> "Question":
    from ecc.analysis.decision import Limits, Question
    from ecc.analysis.economics import Prices

    require(config["latency"] in (True, False, "again"), f"latency={config['latency']} must be true, false or again.")
    economics = dict(config["economics"])
    prices = Prices(**{field.name: economics.pop(field.name) for field in fields(Prices) if field.name in economics})
    for key in ("costs", "priors"):
        economics[key] = _by_class(economics[key], f"economics.{key}")
    return Question(Limits(**config["limit"]), config["cost"], prices, **economics)


def _by_class(value: Any, key: str) -> dict[Any, Any] | None:
    """From braces on the command line, a YAML or JSON file, or a table whose first column names the true class."""
    if value is None or isinstance(value, dict):
        return value
    if value.lstrip().startswith("{"):
        # Hydra's users leave out the space after a colon, which YAML needs. Quoted text is left alone.
        parts = value.replace('"', "'").split("'") if "'" not in value or '"' not in value else [value]
        return _yaml(
            "'".join(part if i % 2 else part.replace(":", ": ") for i, part in enumerate(parts)), key, yaml.BaseLoader
        )
    path = as_path(value)
    require(path.is_file(), f"{key}={value} is neither a file nor a mapping in braces, such as {{a:{{b:50}}}}.")
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return _yaml(path.read_text(encoding="utf-8-sig"), str(path), yaml.BaseLoader)
    from ecc.data.class_table import read_class_table

    return read_class_table(path, matrix=key.endswith("costs"))


def _yaml(text: str, source: str, loader: Any) -> dict[Any, Any]:
    """BaseLoader keeps class names such as no, 1 or null as text."""
    try:
        mapping = yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise EccError(f"{source} cannot be read: {' '.join(str(error).split())}") from None
    require(isinstance(mapping, dict), f"{source} must map names to values.")
    return mapping
