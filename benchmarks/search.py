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
SECONDS = 60
LIMITS: dict[str, dict[str, float]] = {
    "30 FLOPs": {"flops": 30},
    "100 FLOPs": {"flops": 100},
    "1 kB": {"bytes": 1024},
    "200 FLOPs and 4 kB": {"flops": 200, "bytes": 4096},
    "None": {},
}
REPEATED = [
    ("adult", "30 FLOPs"),
    ("adult", "200 FLOPs and 4 kB"),
    ("adult", "None"),
    ("magic", "200 FLOPs and 4 kB"),
    ("magic", "None"),
]
SEEDS = range(3)


def kept(name: str, measure: Callable[[], Any]) -> Any:
    """Returns the result that is kept under this name, and measures it first if there is none."""
    if not (path := KEPT / f"{safe_name(name)}.json").exists():
        write_text(path, to_json(measure()))
    return read_json(path)


def table_of(name: str, label: str) -> list[str]:
    paths = f"data.path={file(f'{name}-train')}", f"data.test_path={file(f'{name}-test')}"
    return ["data=table", *paths, f"data.label={label}"]


def searched(
    *words: str, seconds: float = SECONDS, more: Callable[[Path], dict[str, Any]] = lambda run: {}
) -> dict[str, Any]:
    """Searches, and returns the choice's columns, the seconds, and what `more` finds from its folder."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ecc", "search", *words, f"time={seconds}", f"store={folder}/runs"]
        start = time.monotonic()
        subprocess.run([*command, f"out={folder}/report"], check=True, capture_output=True)
        took = time.monotonic() - start
        [path] = Path(folder).glob("report/*/decision.json")
        decision = json.loads(path.read_text())
        further = more(Path(decision["choice"]["run"]))
    effort = {
        "seconds": took,
        "trials": decision["search"]["trials"],
        "first_seconds": decision["search"]["history"][0][0],
    }
    return decision["choice"] | further | effort | {"baseline": decision["baseline"]["error_test"]}


def ours(name: str, limit: str, seed: int = 0) -> dict[str, Any]:
    words = [*table_of(name, LABELS[name]), *(f"limit.{key}={most}" for key, most in LIMITS[limit].items())]
    return kept(f"{name} {limit} {seed}", partial(searched, *words, f"seed={seed}"))


def peers(name: str) -> tuple[list[float | None], float]:
    """Returns LightGBM's test error under each limit, and FLAML's under none."""
    data = ecc.data.table(file(f"{name}-train"), LABELS[name], test_path=file(f"{name}-test"))
    lightgbm = kept(f"{name} lightgbm", partial(search_peers.random_lightgbm, data, SECONDS, [*LIMITS.values()]))
    return lightgbm, kept(f"{name} flaml", partial(search_peers.flaml, data, SECONDS))


def beside_peers() -> Iterator[tuple[str, ...]]:
    for name in LABELS:
        lightgbm, flaml = peers(name)
        for limit, peer in zip(LIMITS, lightgbm):
            choice = ours(name, limit)
            effort = str(choice["trials"]), f"{choice['seconds']:.0f}"
            errors = choice["error_val"], choice["error_test"], peer, None if LIMITS[limit] else flaml
            yield name.title(), limit, choice["model"], *effort, *map(percent, errors)


def mean(choices: list[dict[str, Any]], column: str) -> float:
    return fmean(choice[column] for choice in choices)


def over_seeds() -> Iterator[tuple[str, ...]]:
    for name, limit in REPEATED:
        choices = [ours(name, limit, seed) for seed in SEEDS]
        yield name.title(), limit, percent(mean(choices, "error_val")), percent(mean(choices, "error_test"))


def priced_columns() -> tuple[str, ...]:
    words = *table_of("thyroid", "diagnosis"), f"data.costs={file('thyroid-costs')}", "limit.input_cost=28"
    choice = kept("thyroid", partial(searched, *words))
    costs = f"${choice['input_cost']:.2f} a patient, and ${choice['input_cost_test']:.2f} on test rows"
    return "Thyroid", choice["model"], percent(choice["error_val"]), percent(choice["error_test"]), costs


def rare_class() -> tuple[str, ...]:
    """Returns the mean of three seeds, since the test rows hold few positives."""
    data = "data=table", f"data.path={file('mammography')}", "data.label=finding"
    question = "limit.flops=30", "metric=recall", "limit.false_alarms=0.05"
    choices = [kept(f"mammography {seed}", partial(searched, *data, *question, f"seed={seed}")) for seed in SEEDS]
    models = ", ".join(sorted({choice["model"] for choice in choices}))
    recalls = percent(mean(choices, "metric_val")), percent(mean(choices, "metric_test"))
    costs = f"{percent(mean(choices, 'false_alarms_test'))} false alarms, {count(mean(choices, 'flops'))} FLOPs"
    return "Mammography's recall", models, *recalls, costs


def on_a_chip() -> tuple[str, ...]:
    words = "data=usps", "target=cortex-m0plus", "limit.flash=8192", "limit.ram=1024"
    choice = kept("usps", partial(searched, *words, seconds=600))
    costs = f"{choice['flash']:,} B of flash, {choice['ram']:,} B of RAM"
    return "USPS", choice["model"], percent(choice["error_val"]), percent(choice["error_test"]), costs


def main() -> None:
    header = "Data", "Limit", "Choice", "Trials", "Seconds", "Validation", "Test", "LightGBM", "FLAML"
    table(f"With time={SECONDS} and seed 0. The peers' figures are test errors.", header, beside_peers())
    table("The mean of three seeds.", ("Data", "Limit", "Validation", "Test"), over_seeds())
    others = (row() for row in (priced_columns, rare_class, on_a_chip))
    table("Other questions.", ("Data", "Choice", "Validation", "Test", "Cost"), others)
