"""Measuring each run's exported C on an emulated chip, and keeping the figures in the store."""

import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ecc import measures
from ecc.errors import EccError, require, warn
from ecc.exports.caching import code_digest, keep, model_key, read_cached
from ecc.io.progress import Progress
from ecc.io.text import count, plural, size
from ecc.measures import Limits
from ecc.runs import record
from ecc.runs.judged import Judgement
from ecc.runs.record import Run
from ecc.scores.rule import Rule
from ecc.targets.costs import Stream, measure_core
from ecc.targets.firmware import DoesNotFit, compiler_version
from ecc.targets.profile import Profile
from ecc.targets.target import Target

if TYPE_CHECKING:
    from ecc.exports.c.source import Code
    from ecc.runs.classifier import Model

FOLDER = ".targets"
LARGEST = 2**22  # bytes of a model that is built though no limit rules it out
# Instructions to emulate for one model. Where the count depends on the row, its mean needs more rows, unless a
# signal's front end is most of it.
BUDGET = 1e8
BRANCHING_BUDGET = 1e9
MOST_HOPS = 64  # of a signal that are pushed
HOPS_A_ROW = 4  # so that a model with hardly any rows, as a search's sketch has, is measured quickly
# Generous bounds, by which a run is ruled out before it is built.
MOST_SHRINKAGE = 3  # from its bytes to its flash, since a compiler can merge equal branches of a tree
MOST_FLOPS_PER_INSTRUCTION = 4  # as with a dual multiply-add
_TORCH = threading.Lock()  # its precision settings are global

Figures = dict[str, Any]  # a `ChipCost`'s fields, `latency_us`, and the `layout` if there is a choice of them
Profiles = dict[str | None, Profile]  # by layout. One that is too large for the core is left out.


def measure_runs(
    runs: Sequence[Run],
    target: Target,
    rule_of: Callable[[Run], Rule | None],
    limits: Mapping[str, float],
    progress: Progress,
) -> dict[Path, list[Figures]]:
    """Returns each layout's figures, by run folder. There are none for a run that plainly breaks the `limits`.

    Nor are there for one that is too large for its core. A run that cannot be built is left out, with a warning.
    """
    version = compiler_version(target)
    benches = {run: Bench(target, rule_of(run), version) for run in runs if not run.result["foreign"]}
    measured = {run.folder: layouts for run, bench in benches.items() if (layouts := bench.known(run)) is not None}
    excess = {run: least_excess(run, limits) for run in benches}
    # The nearest is built even if it cannot fit, so that a verdict can say by how much it misses.
    nearest = min((run for run in benches if run.bytes <= LARGEST), key=excess.__getitem__, default=None)
    unknown = [run for run in benches if run.folder not in measured]
    pending = [run for run in unknown if excess[run] <= 1 or run is nearest]
    skipped = [run for run in unknown if run not in pending]
    measured |= {run.folder: [] for run in skipped}

    def measure_run(run: Run) -> None:
        title = f"{run.label}, seed {run.seed}"
        try:
            measured[run.folder] = benches[run].measure(run, lambda doing: progress.update(title, doing))
        except EccError as error:
            warn(f"{run.label} cannot be measured on {target.name}: {error}")
            progress.finish(title)
        else:
            progress.finish(title, "; ".join(map(in_words, measured[run.folder])) or f"too large for {target.core}")

    if pending:
        skipping = f", and skipping {len(skipped)} that plainly cannot fit" if skipped else ""
        progress.say(f"Building {plural(len(pending), 'model')} for {target.core}{skipping}.")
    with progress.counting(len(pending)), ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(measure_run, pending))
    return measured


def least_excess(run: Run, limits: Mapping[str, float]) -> float:
    """Returns the largest ratio of a figure's lower bound to its limit."""
    model_bytes = min(run.bytes, (run.folder / record.MODEL).stat().st_size)
    least = {"flash": model_bytes / MOST_SHRINKAGE}
    least |= dict.fromkeys(["instructions", "cycles", "cycles_worst"], run.flops / MOST_FLOPS_PER_INSTRUCTION)
    return max(run.bytes / LARGEST, Limits(limits).only(least).excess(least))


def best_layout(layouts: list[Figures], limits: Mapping[str, float], cost: str = "cycles") -> Figures:
    """Returns the cheapest layout that is within the limits, or else the nearest to them."""
    if not layouts:
        raise DoesNotFit("The model is too large for any chip with this core. Use a smaller one, or another target.")

    def merit(figures: Figures) -> tuple[float, ...]:
        excess = Limits(limits).only(figures).excess(figures)
        return max(excess, 1), figures.get(cost, 0), figures["cycles"]

    return min(layouts, key=merit)


def in_words(figures: Figures) -> str:
    layout = f" with layout={figures['layout']}" if figures["layout"] else ""
    flash = size(figures["flash"])
    ram = size(figures["ram"])
    return f"{flash} of flash, {ram} of RAM and about {count(figures['cycles'])} cycles{layout}"


@dataclass(frozen=True)
class Bench:
    """Builds runs for a target's core, and gives their figures on the target itself.

    The rule is part of what is shipped, and so of what is measured.
    """

    target: Target
    rule: Rule | None
    compiler: str  # its version

    def _file(self, run: Run) -> Path | None:
        """Returns where its profiles are kept. A run that was copied out of its store has no such place."""
        if (store := record.store_folder(run)) is None:
            return None
        rule = self.rule or Judgement.of(run).rule
        has_validation_rows = record.rows_file(run, "val").exists()
        asked = self.compiler, self.target.core, self.target.flags, rule, model_key(run), has_validation_rows
        return store / FOLDER / f"{code_digest(repr(asked))}.json"

    def _figures(self, run: Run, profiles: Profiles) -> list[Figures]:
        """Returns each layout's figures. They follow from the target's settings, which a profile does not depend on."""
        layouts = []
        for layout, profile in profiles.items():
            cost = profile.on_target(self.target)
            timed = asdict(cost) | {"layout": layout, "latency_us": 1e6 * cost.cycles / self.target.clock}
            computed = measures.completed(run, run.result | timed)
            layouts.append(timed | {name: computed[name] for name in measures.of_the_c()})
        return layouts

    def known(self, run: Run) -> list[Figures] | None:
        """Returns each layout's figures, if the run was measured on this core. There are none if it is too large."""
        file = self._file(run)
        profiles = _kept_profiles(file) if file else None
        return None if profiles is None else self._figures(run, profiles)

    def measure(self, run: Run, doing: Callable[[str], None] = lambda _: None) -> list[Figures]:
        """Builds and emulates the run in each layout, keeps the profiles, and returns the figures."""
        if self.known(run) == []:  # a caller may take no figures for none yet
            return []
        with _TORCH:
            doing("writing C")
            workload = _Workload.of(run, self.rule)
        profiles: Profiles = {}
        for layout, code in workload.codes.items():
            doing("compiling")
            with suppress(DoesNotFit):
                profiles[layout] = workload.measure(code, self.target, lambda done: doing(f"row {done:,}"))
        if file := self._file(run):
            keep(file, [{"layout": layout, "profile": asdict(profile)} for layout, profile in profiles.items()])
        return self._figures(run, profiles)


def _kept_profiles(file: Path) -> Profiles | None:
    """Returns the profiles in a file, or None if it is missing or holds whatever else a damaged one may."""
    stored = read_cached(file)
    if not isinstance(stored, list):
        return None
    try:
        return {entry["layout"]: Profile.from_dict(entry["profile"]) for entry in stored}
    except (KeyError, TypeError):
        return None


@dataclass(frozen=True)
class _Workload:
    """What the emulator is given for one run."""

    codes: dict[str | None, "Code"]  # by layout, which is None where there is no choice
    entry: str
    rows: np.ndarray  # in random order
    labels: np.ndarray | None  # that an integer model must give
    stream: Stream | None
    budget: float

    @classmethod
    def of(cls, run: Run, rule: Rule | None) -> "_Workload":
        # These import torch, which figures that were kept do not need.
        from ecc.exports.checking import rows_to_check
        from ecc.runs.classifier import load

        model = load(run, rule=rule)
        codes = _codes_by_layout(model)
        if (rows := record.kept_rows(run, "val")) is None:
            rows, _ = rows_to_check(model)
        rows = rows[np.random.RandomState(0).permutation(len(rows))]
        entry = "ecc_predict"
        labels = None
        if model.quantiser is not None:
            entry = "ecc_predict_int"
            labels = model.answers(model.scores(rows))
            rows = model.integer_input(rows)

        stream = _stream_of(model, rows)
        budget = BRANCHING_BUDGET if run.flops_fvcore is None and stream is None else BUDGET
        return cls(codes, entry, rows, labels, stream, budget)

    def measure(self, code: "Code", target: Target, progress: Callable[[int], None]) -> Profile:
        """Returns the profile of one layout, once it is seen to give the labels that it must."""
        profile, labels = measure_core(
            code.files, target, self.entry, self.rows, self.budget, progress, self.stream, code.parts
        )
        if self.labels is not None:
            require((labels == self.labels[: profile.rows]).all(), "its labels differ from Python's.")
        return profile


def _codes_by_layout(model: "Model") -> dict[str | None, "Code"]:
    """Returns the model's C in each layout that makes a difference."""
    from ecc.exports.c.source import code_of

    branches = code_of(model, layout="branches")
    tables = code_of(model, layout="tables")
    fast = code_of(model, layout="fast") if model.quantiser else branches
    has_trees = branches.files != tables.files
    if fast.files == branches.files:
        return {"branches": branches, "tables": tables} if has_trees else {None: tables}
    return {"fast": fast, "branches": branches, "tables": tables} if has_trees else {"fast": fast, "small": tables}


def _stream_of(model: "Model", rows: np.ndarray) -> Stream | None:
    """Returns a stream that is made of the rows one after another, if the model takes a signal."""
    from ecc.exports.checking import as_stream

    if not (signal := model.signal):
        return None
    hops = min(MOST_HOPS, HOPS_A_ROW * len(rows))
    needed = 1 + math.ceil(hops * signal.hop / signal.window)
    readings, windows = as_stream(signal, np.resize(rows, (needed, rows.shape[1])))
    return Stream(readings, signal.hop, windows[1], plain=model.trigger is None)
