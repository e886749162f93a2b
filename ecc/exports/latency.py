"""Timing each run's exported C on this machine, one after another, and keeping the times."""

from pathlib import Path

from ecc.errors import EccError, warn
from ecc.exports.caching import code_digest, keep, model_key, read_cached
from ecc.io.progress import Progress
from ecc.io.text import count, plural
from ecc.runs import record
from ecc.runs.record import Run
from ecc.targets import compiler


def time_runs(
    runs: list[Run], progress: Progress, again: bool, stored_only: bool = False
) -> tuple[dict[Path, float], str]:
    """Returns the microseconds a row by run folder, and the machine.

    A run that cannot be timed is left out, with a warning.
    """
    machine = compiler.machine()
    cache = record.beside(runs[0]) / ".latency" / f"{code_digest(machine)}.json"
    known = {} if again else _stored_times(cache)
    keys = {run: model_key(run) for run in runs if not run.result["foreign"]}
    pending = {key: run for run, key in keys.items() if key not in known and not stored_only}
    if pending:
        progress.say(f"Timing {plural(len(pending), 'model')} in C on {machine}. Keep the machine quiet.")
    with progress.counting(len(pending)):
        for key, run in pending.items():
            title = f"{run.label}, seed {run.seed}"
            progress.update(title)
            try:
                known[key] = _time(run)
            except EccError as error:
                warn(f"{run.label} cannot be timed: {error}")
                progress.finish(title)
                continue
            progress.finish(title, f"{count(known[key])} µs")
            keep(cache, {"machine": machine, "microseconds": known})
    return {run.folder: known[key] for run, key in keys.items() if key in known}, machine


def _stored_times(cache: Path) -> dict[str, float]:
    stored = read_cached(cache)
    return stored.get("microseconds", {}) if isinstance(stored, dict) else {}


def _time(run: Run) -> float:
    from ecc.exports.c.source import sources
    from ecc.runs.classifier import load

    rows = record.required_rows(run)
    with compiler.compiled(sources(load(run))) as program:
        return program.microseconds(rows)
