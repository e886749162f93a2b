"""`ecc search` beside its peers, each with the same time and all the cores.

Every search starts from an empty store. Results are kept in outputs/benchmarks/search, so a stopped benchmark goes on.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import ecc
from benchmarks import search_peers
from benchmarks.measuring import LABELS, file, table
from ecc.io.files import read_json, to_json, write_text
from ecc.io.text import count, percent, safe_name

KEPT = Path("outputs/benchmarks/search")
SECONDS = 120
LIMITS: dict[str, dict[str, float]] = {
    "30 FLOPs": {"flops": 30},
    "100 FLOPs": {"flops": 100},
    "1 kB": {"bytes": 1024},
    "200 FLOPs and 4 kB": {"flops": 200, "bytes": 4096},
    "None": {},
}
REPEATED = [("adult", "30 FLOPs"), *((name, own) for name in ("adult", "magic") for own in [*LIMITS][3:])]


def kept(name: str, measure: Callable[[], Any]) -> Any:
    if not (path := KEPT / f"{safe_name(name)}.json").exists():
        write_text(path, to_json(measure()))
    return read_json(path)


def table_of(name: str, label: str) -> list[str]:
    paths = f"data.path={file(f'{name}-train')}", f"data.test_path={file(f'{name}-test')}"
    return ["data=table", *paths, f"data.label={label}"]


def searched(
    *words: str, seconds: float = SECONDS, more: Callable[[Path], dict[str, Any]] = lambda run: {}
) -> dict[str, Any]:
    """The choice's columns, how long the command took, and what `more` finds from the choice's folder."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ecc", "search", *words, f"time={seconds}", f"store={folder}/runs"]
        start = time.monotonic()
        subprocess.run([*command, f"out={folder}/report"], check=True, capture_output=True)
        took, [path] = time.monotonic() - start, Path(folder).glob("report/*/decision.json")
        decision = json.loads(path.read_text())
        found = more(Path(decision["choice"]["run"]))
    return decision["choice"] | found | {"seconds": took, "trials": decision["search"]["trials"]}


def ours(name: str, limit: str, seed: int = 0) -> dict[str, Any]:
    words = [*table_of(name, LABELS[name]), *(f"limit.{key}={most}" for key, most in LIMITS[limit].items())]
    return kept(f"{name} {limit} {seed}", partial(searched, *words, f"seed={seed}"))


def peers(name: str) -> tuple[list[float | None], float]:
    data = ecc.data.table(file(f"{name}-train"), LABELS[name], test_path=file(f"{name}-test"))
    lightgbm = kept(f"{name} lightgbm", partial(search_peers.random_lightgbm, data, SECONDS, [*LIMITS.values()]))
    return lightgbm, kept(f"{name} flaml", partial(search_peers.flaml, data, SECONDS))


def beside_peers() -> Iterator[tuple[str, ...]]:
    for name in LABELS:
        lightgbm, flaml = peers(name)
        for limit, peer in zip(LIMITS, lightgbm):
            own = ours(name, limit)
            errors = own["error_val"], own["error_test"], peer, None if LIMITS[limit] else flaml
            yield name.title(), limit, own["model"], str(own["trials"]), f"{own['seconds']:.0f}", *map(percent, errors)


def over_seeds() -> Iterator[tuple[str, ...]]:
    for name, limit in REPEATED:
        val, test = ([ours(name, limit, seed)[key] for seed in range(3)] for key in ("error_val", "error_test"))
        yield name.title(), limit, percent(fmean(val)), percent(fmean(test)), ", ".join(map(percent, test))


def other_questions() -> Iterator[tuple[str, ...]]:
    words = *table_of("thyroid", "diagnosis"), f"data.costs={file('thyroid-costs')}", "limit.input_cost=28"
    own = kept("thyroid", partial(searched, *words))
    costs = f"${own['input_cost']:.2f} a patient, and ${own['input_cost_test']:.2f} on test rows"
    yield "Thyroid", own["model"], percent(own["error_val"]), percent(own["error_test"]), costs

    words = "data=table", f"data.path={file('mammography')}", "data.label=finding", "limit.flops=30"
    for seed in range(3):  # its test rows hold few positives
        asked = "metric=recall", "limit.false_alarms=0.05", f"seed={seed}"
        own = kept(f"mammography {seed}", partial(searched, *words, *asked))
        costs = f"{percent(own['false_alarms_test'])} false alarms, {count(own['flops'])} FLOPs"
        recalls = percent(own["metric_val"]), percent(own["metric_test"])
        yield f"Mammography's recall, seed {seed}", own["model"], *recalls, costs

    words = "data=usps", "target=cortex-m0plus", "limit.flash=8192", "limit.ram=1024"
    own = kept("usps", partial(searched, *words, seconds=600))
    costs = f"{own['flash']:,} B of flash, {own['ram']:,} B of RAM"
    yield "USPS", own["model"], percent(own["error_val"]), percent(own["error_test"]), costs


def main() -> None:
    header = "Data", "Limit", "Choice", "Trials", "Seconds", "Validation", "Test", "LightGBM", "FLAML"
    table(f"With time={SECONDS} and seed 0. The peers' figures are test errors.", header, beside_peers())
    table("The mean of three seeds.", ("Data", "Limit", "Validation", "Test", "Each seed's test"), over_seeds())
    table("Other questions.", ("Data", "Choice", "Validation", "Test", "Cost"), other_questions())
