"""The commands other than `train`. Each calls the library with its config, and prints what comes back."""

import gc
import importlib
import sys
from dataclasses import fields
from typing import Any

import ecc
from ecc.cli.overrides import as_override
from ecc.cli.summary import say, show_decision, show_failures
from ecc.errors import UnknownClass, require, warn
from ecc.io.files import as_path
from ecc.sweeps.configs import Config


def evaluate(config: Config) -> int:
    from ecc.analysis.points import by_split
    from ecc.analysis.report.folder import write_report
    from ecc.runs.record import read_store

    economics, store = dict(config["economics"]), as_path(config["store"])
    prices = ecc.Prices(**{own.name: economics.pop(own.name) for own in fields(ecc.Prices) if own.name in economics})
    question: Config = {key: config[key] for key in ("limit", "cost", "latency")} | economics | {"prices": prices}
    runs, failures = read_store(store)
    splits, answered = by_split(runs), 0
    for own in splits:
        try:
            decision = ecc.choose(own, **question)
        except UnknownClass as error:  # a cost matrix names one data set's classes, and a store may hold several
            if len(splits) == 1:
                raise
            warn(f"{own[0].result['data']['name']} is left out: {error}")
            continue
        page = write_report(decision, as_path(config["out"]), failures)
        show_decision(decision)
        say(f"Report: {page}")
        answered += 1
    show_failures(failures)
    require(runs, f"There are no finished runs in {store}. Train some first, or set store.")
    return 0 if answered else 1


def predict(config: Config) -> int:
    for key in ("run", "input", "output"):
        require(config[key], f"{key} is missing. Write: ecc predict run=FOLDER input=new.csv output=labels.csv")
    load_torch()
    say(*ecc.predict(**config).notes)
    return 0


def export(config: Config) -> int:
    require(config["run"], "Name the run to export, with run=FOLDER. `ecc evaluate` prints the winner's.")
    load_torch()
    say(*ecc.export(**config).notes)
    return 0


def calibrate(config: Config) -> int:
    from ecc.analysis.economics import preset_path

    prices, path = ecc.calibrate(**config), preset_path(config["out"])
    say(f"This machine does {prices.speed:.3g} FLOPs a second on blocks too large for the cache (the paper: 1e+07).")
    say(f"A function call costs {prices.function_cost} FLOPs (the paper: 2.5).")
    say(f"A FLOP costs {prices.money(prices.per_flop)}.")
    say(f"Wrote {path}. Use it with: ecc evaluate {as_override('economics', path)}")
    return 0


def with_preset_file(values: dict[str, Any]) -> dict[str, Any]:
    """`economics` may name a YAML file, such as the one that `ecc calibrate` writes."""
    if not str(values.get("economics")).endswith((".yaml", ".yml")):
        return values
    from ecc.analysis.economics import read_preset

    return {f"economics.{key}": value for key, value in read_preset(values.pop("economics")).items()} | values


def load_torch() -> None:
    """Importing torch is most of a short command's time, and is quicker with the garbage collector kept away."""
    if "torch" not in sys.modules:
        gc.disable()
        try:
            importlib.import_module("torch")
        finally:
            gc.freeze()
            gc.enable()
