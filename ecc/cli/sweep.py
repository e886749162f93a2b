"""Running rounds of jobs: finished runs are reused, and no failure stops the rest."""

import json
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ecc.cli.build import data_of, forget_data, slot_of
from ecc.cli.launch import Launcher
from ecc.cli.plan import EARLIER, Job
from ecc.cli.terminal import Meter, say, warn
from ecc.cli.worker import Outcome, attempt, manage_memory
from ecc.data import Data
from ecc.data.core import digest
from ecc.io.files import to_json, write_text
from ecc.io.text import plural, safe_name
from ecc.learners.traits import traits_of
from ecc.runs import record
from ecc.runs.store import PlannedRun, remove_stale_files
from ecc.stages.hardware import pick_device

LEARNER_KEYS = ("model", "features", "augment", "teacher", "bits")


@dataclass
class Entry:
    job: Job
    slot: PlannedRun | None = None
    outcome: Outcome | None = None

    @property
    def title(self) -> str:
        return f"{self.slot.label}, seed {self.slot.seed}" if self.slot else self.job.words


class Sweep:
    def __init__(self, launcher: Launcher, alone: bool) -> None:
        """A job that runs `alone` is not reported line by line."""
        self.launcher, self.alone = launcher, alone
        self.entries: list[Entry] = []
        self._folders: set[Path] = set()
        self._introduced: set[str] = set()
        self._start = time.perf_counter()

    def run(self, rounds: list[list[Job]]) -> None:
        forget_data()
        first = rounds[0][0].config
        if self.launcher.kind != "submitit_slurm":  # a cluster's GPUs are not on the machine that submits
            pick_device(first["device"])
        if len({_rows(job, "per_class") for jobs in rounds for job in jobs}) == 1:
            data_of(first)  # with only one data set, failing to read it is one error and not one a job
        Path(first["store"]).mkdir(parents=True, exist_ok=True)
        remove_stale_files(Path(first["store"]))
        manage_memory()
        for number, jobs in enumerate(rounds, start=1):
            earlier = list(self.entries)
            entries = [entry for job in jobs if (entry := self._entry(job, earlier))]
            self.entries += entries
            pending = [entry for entry in entries if entry.outcome is None]
            if pending and not self.alone:
                say(
                    f"Round {number} of {len(rounds)}: " * (len(rounds) > 1)
                    + f"{plural(len(pending), 'job')} to train."
                )
            if pending:
                self._train(pending)

    def _entry(self, job: Job, earlier: list[Entry]) -> Entry | None:
        """None for a job that is not meant for this kind of data, or that repeats another."""
        data = None
        try:
            data = data_of(job.config)
            self._introduce(data)
            if job.only and (job.only == "images") != (data.image_shape is not None):
                return None
            if job.config["model"].get("members") == EARLIER:
                job.config["model"]["jobs"] = _members(job, earlier)
                job.config.update(features={}, augment=0, teacher={})  # its members have had these
            slot = slot_of(job.config, data)
            if slot.folder in self._folders:
                return None
        except Exception as error:
            entry = Entry(job, outcome=Outcome.of(error, job))
            if not self.alone:
                _record_unbuilt(entry, data)
            return entry
        self._folders.add(slot.folder)
        rows = min(len(data.train), data.variant.get("per_class", len(data.train)) * len(data.classes))
        if job.most_rows and rows > job.most_rows and not slot.finished():
            reason = f"It is slow on more than {job.most_rows:,} rows. Ask for it directly, or set data.per_class."
            slot.record_failure("skipped", reason)
            return Entry(job, slot, Outcome("skipped", reason))
        return Entry(job, slot, Outcome("reused") if not job.config["force"] and slot.finished() else None)

    def _introduce(self, data: Data) -> None:
        if data.split not in self._introduced:
            self._introduced.add(data.split)
            for line in (repr(data), *data.notes):
                say(line)
            for line in data.warnings:
                warn(line)

    def _train(self, pending: list[Entry]) -> None:
        with Meter(len(pending)) as meter:

            def report(number: int, outcome: Outcome) -> None:
                entry = pending[number]
                entry.outcome = outcome
                if outcome.kind == "stopped" and entry.slot:
                    entry.slot.clear_failure()
                    return
                if outcome.kind == "failed" and entry.slot:
                    entry.slot.record_failure(outcome.kind, outcome.detail)
                kind = "" if outcome.kind == "trained" else f"{outcome.kind}. "
                meter.finish("" if self.alone else f"{entry.title}: {kind}{outcome.detail}")

            if self.launcher.kind != "basic":
                self.launcher.launch([entry.job for entry in pending], report)
                return
            for number, entry in enumerate(pending):
                assert entry.slot
                meter.begin(entry.title)
                report(number, attempt(entry.job, entry.slot, meter.within))

    def summarise(self) -> int:
        """Prints how it went, and gives the exit status."""
        kinds = Counter(entry.outcome.kind for entry in self.entries if entry.outcome)
        tally = ", ".join(f"{kinds[kind]} {kind}" for kind in ("trained", "reused", "skipped", "failed"))
        say(f"{plural(len(self.entries), 'job')} in {time.perf_counter() - self._start:.0f} s: {tally}.")
        for kind in ("skipped", "failed"):
            for entry in self.entries:
                if entry.outcome and entry.outcome.kind == kind:
                    say(f"  {kind}: {entry.title}: {entry.outcome.detail}")
        return 1 if kinds["failed"] else 0


def _rows(job: Job, *ignoring: str) -> str:
    return json.dumps({key: value for key, value in job.config["data"].items() if key not in ignoring})


def _members(job: Job, earlier: list[Entry]) -> list[dict[str, object]]:
    """The experiment's finished jobs on the same rows and seed. Models that were fitted to validation rows stay out."""
    return [
        {key: entry.job.config[key] for key in LEARNER_KEYS}
        for entry in earlier
        if entry.slot
        and entry.outcome
        and entry.outcome.kind in ("trained", "reused")
        and not traits_of(entry.slot.learner).cross_fits
        and (entry.job.experiment, entry.job.config["seed"], _rows(entry.job))
        == (job.experiment, job.config["seed"], _rows(job))
    ]


def _record_unbuilt(entry: Entry, data: Data | None) -> None:
    """Records a job whose settings were refused, so that it has no slot."""
    assert entry.outcome
    name = f"{safe_name(entry.title)}-{digest(entry.job.command)[:10]}{record.FAILURE}"
    failure = record.Failure(entry.outcome.kind, entry.title, entry.outcome.detail, split=data.split if data else None)
    with suppress(OSError):
        write_text(
            Path(entry.job.config["store"], safe_name(data.name if data else "data"), name), to_json(asdict(failure))
        )
