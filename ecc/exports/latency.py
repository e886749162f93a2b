"""Timing each run's exported C on this machine, one after another, and keeping the times."""

from contextlib import suppress
from pathlib import Path

from ecc.errors import EccError, warn
from ecc.exports.caching import code_digest, model_key
from ecc.io.files import read_json, to_json, write_text
from ecc.io.progress import Progress
from ecc.io.text import count, plural
from ecc.runs import record
from ecc.runs.record import Run
from ecc.targets import compiler


def time_runs(
    runs: list[Run], progress: Progress, again: bool, stored_only: bool = False
) -> tuple[dict[Path, float], str]:
    """Microseconds a row by run folder, and the machine. A run that cannot be timed is left out, with a warning."""
    machine = compiler.machine()
    cache, known = record.beside(runs[0]) / ".latency" / f"{code_digest(machine)}.json", dict[str, float]()
    with suppress(OSError, ValueError, KeyError):
        known = {} if again else read_json(cache)["microseconds"]
    keys = {run: model_key(run) for run in runs if not run.result["foreign"]}
    pending = {key: run for run, key in keys.items() if key not in known and not stored_only}
    if pending:
        progress.say(f"Timing {plural(len(pending), 'model')} in C on {machine}. Keep the machine quiet.")
    with progress.counting(len(pending)):
        for key, run in pending.items():
            progress.update(title := f"{run.label}, seed {run.seed}")
            try:
                known[key] = _time(run)
            except EccError as error:
                warn(f"{run.label} cannot be timed: {error}")
                progress.finish(title)
                continue
            progress.finish(title, f"{count(known[key])} µs")
            with suppress(OSError):
                write_text(cache, to_json({"machine": machine, "microseconds": known}))
    return {run.folder: known[key] for run, key in keys.items() if key in known}, machine


def _time(run: Run) -> float:
    from ecc.exports.c.source import sources
    from ecc.runs.classifier import load

    rows = record.required_rows(run)
    with compiler.compiled(sources(load(run))) as program:
        return program.microseconds(rows)
