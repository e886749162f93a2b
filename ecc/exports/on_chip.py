"""Measuring each run's exported C on an emulated chip, and keeping the figures in the store."""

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
from ecc.exports.caching import code_digest, model_key
from ecc.io.files import read_json, to_json, write_text
from ecc.io.progress import Progress
from ecc.io.text import count, plural, size
from ecc.measures import Limits
from ecc.runs import record
from ecc.runs.judged import Judgement
from ecc.runs.record import Run
from ecc.scores.rule import Rule
from ecc.targets.costs import FirstWindows, measure
from ecc.targets.firmware import compiler_version
from ecc.targets.target import Target

if TYPE_CHECKING:
    from ecc.exports.c.source import Code

FOLDER = ".targets"
LARGEST = 2**22  # bytes of a model that is built though no limit rules it out
# Instructions to emulate for one model. Where the count depends on the row, its mean needs more rows, unless a
# signal's front end is most of it.
BUDGET, BRANCHING_BUDGET = 1e8, 1e9
_TORCH = threading.Lock()  # its precision settings are global

Layouts = dict[str | None, "Code"]
Figures = dict[str, Any]  # a `ChipCost`'s fields, `latency_us`, and the trees' `layout` if there is a choice of them


def measure_runs(
    runs: Sequence[Run],
    target: Target,
    rule_of: Callable[[Run], Rule | None],
    limits: Mapping[str, float],
    progress: Progress,
) -> dict[Path, list[Figures]]:
    """Each layout's figures, by run folder. There are none for a run that plainly breaks the `limits`.

    A run that cannot be built is left out, with a warning.
    """
    version, stored = compiler_version(target), [run for run in runs if not run.result["foreign"]]
    benches = {run: Bench(target, rule_of(run), version) for run in stored}
    found = {run.folder: figures for run in stored if (figures := benches[run].known(run))}
    excess = {run: least_excess(run, limits) for run in stored}
    nearest = min((run for run in stored if run.bytes <= LARGEST), key=excess.__getitem__, default=None)
    unknown = [run for run in stored if run.folder not in found]
    pending = [run for run in unknown if excess[run] <= 1 or run is nearest]
    found |= {run.folder: [] for run in unknown if run not in pending}

    def one(run: Run) -> None:
        title = f"{run.label}, seed {run.seed}"
        try:
            found[run.folder] = benches[run].measure(run, lambda doing: progress.update(title, doing))
        except EccError as error:
            warn(f"{run.label} cannot be measured on {target.name}: {error}")
        progress.finish(title, "; ".join(map(in_words, found.get(run.folder, []))))

    if pending:
        skipped = f", and skipping {len(unknown) - len(pending)} that plainly cannot fit" * (unknown != pending)
        progress.say(f"Building {plural(len(pending), 'model')} for {target.name}{skipped}.")
    with progress.counting(len(pending)), ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(one, pending))
    return found


def least_excess(run: Run, limits: Mapping[str, float]) -> float:
    """The largest ratio of a figure's lower bound to its limit. A compiler can merge equal branches of a tree."""
    flash = min(run.bytes, (run.folder / record.MODEL).stat().st_size) / 3
    least = {"flash": flash} | dict.fromkeys(["instructions", "cycles", "cycles_worst"], run.flops / 4)
    return max(run.bytes / LARGEST, Limits(limits).only(least).excess(least))


def best_layout(layouts: list[Figures], limits: Mapping[str, float], cost: str = "cycles") -> Figures:
    """The cheapest that is within the limits, or else the nearest to them."""

    def merit(figures: Figures) -> tuple[float, ...]:
        excess = Limits(limits).only(figures).excess(figures)
        return max(excess, 1), figures.get(cost, 0), figures["cycles"]

    return min(layouts, key=merit)


def in_words(figures: Figures) -> str:
    layout = f" with trees as {figures['layout']}" if figures["layout"] else ""
    flash, ram = size(figures["flash"]), size(figures["ram"])
    return f"{flash} of flash, {ram} of RAM and about {count(figures['cycles'])} cycles{layout}"


@dataclass(frozen=True)
class Bench:
    """Builds runs for one target. The rule is part of what is shipped, and so of what is measured."""

    target: Target
    rule: Rule | None
    compiler: str  # its version

    def _file(self, run: Run) -> Path | None:
        """Where its figures are kept. A run that was copied out of its store has no such place."""
        if (store := record.store_folder(run)) is None:
            return None
        rule = self.rule or Judgement.of(run).rule
        validation = record.rows_file(run, "val").exists()
        asked = self.compiler, self.target.core, self.target.flags, rule, model_key(run), validation
        return store / FOLDER / f"{code_digest(repr(asked))}.json"

    def _completed(self, run: Run, layouts: list[Figures]) -> list[Figures]:
        """Adds what follows from the target's settings, which the stored figures do not depend on."""
        completed = []
        for figures in layouts:
            timed = figures | {"latency_us": 1e6 * figures["cycles"] / self.target.clock}
            computed = measures.completed(run, run.result | timed)
            completed.append(timed | {name: computed[name] for name in measures.of_the_c()})
        return completed

    def known(self, run: Run) -> list[Figures] | None:
        if file := self._file(run):
            with suppress(OSError, ValueError, KeyError, TypeError):
                return self._completed(run, read_json(file))
        return None

    def measure(self, run: Run, doing: Callable[[str], None] = lambda _: None) -> list[Figures]:
        with _TORCH:
            doing("writing C")
            codes, rows, expected, stream = _prepared(run, self.rule)
        entry = "ecc_predict" if expected is None else "ecc_predict_int"
        budget = BRANCHING_BUDGET if run.flops_fvcore is None and not stream else BUDGET
        layouts = []
        for layout, code in codes.items():
            doing("compiling")
            cost, labels = measure(
                code.files, self.target, entry, rows, budget, lambda done: doing(f"row {done:,}"), stream, code.parts
            )
            require(expected is None or (labels == expected[: cost.rows]).all(), "its labels differ from Python's.")
            layouts.append(asdict(cost) | {"layout": layout})
        if file := self._file(run):
            with suppress(OSError):
                write_text(file, to_json(layouts))
        return self._completed(run, layouts)


def _prepared(run: Run, rule: Rule | None) -> tuple[Layouts, np.ndarray, np.ndarray | None, FirstWindows | None]:
    """Its C, its input rows in random order, the labels that an integer model must give, and a signal's stream."""
    from ecc.exports.c.source import code_of
    from ecc.exports.checking import as_stream, rows_to_check
    from ecc.runs.classifier import load

    model = load(run, rule=rule)
    if (rows := record.kept_rows(run, "val")) is None:
        rows = rows_to_check(model)[0]
    rows = rows[np.random.RandomState(0).permutation(len(rows))]
    branches = code_of(model, layout="branches")
    tables = code_of(model, layout="tables")
    layouts: Layouts = {None: tables} if branches.files == tables.files else {"branches": branches, "tables": tables}
    expected = None
    if model.quantiser is not None:
        expected = model.answers(model.scores(rows))
        rows = model.integer_input(rows)
    stream = None
    if signal := model.signal:
        readings, windows = as_stream(signal, np.resize(rows, (2 + signal.hop // signal.window, rows.shape[1])))
        stream = FirstWindows(readings[: signal.window + signal.hop], windows[1])
    return layouts, rows, expected, stream
