"""Packs of jobs on disk: what a launcher's workers read, and the journals in which they say how far they are."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from ecc.cli.build import data_of, slot_of
from ecc.cli.plan import Job
from ecc.cli.worker import Outcome, attempt, manage_memory
from ecc.io.files import read_json, to_json, write_text


class Packs:
    """The packs of one launch. `report` gets each job's number and outcome, once."""

    def __init__(self, folder: Path, report: Callable[[int, Outcome], None]) -> None:
        self.folder, self.report = folder, report
        self.begun: set[int] = set()
        self.ended: set[int] = set()
        self._read: dict[Path, int] = {}  # bytes of each journal

    def write(self, jobs: dict[int, Job], threads: int | None, import_paths: list[str], parent: int | None) -> str:
        """Gives the override that hands this pack to `run_pack`. Its worker ends when its `parent` process does."""
        file = self.folder / f"pack-{len(self._read)}.json"
        listed = [(number, asdict(job)) for number, job in jobs.items()]
        write_text(file, to_json({"jobs": listed, "threads": threads, "import_paths": import_paths, "parent": parent}))
        self._read[file.with_suffix(".journal")] = 0
        return f"+pack_file='{os.fsencode(file).hex()}'"  # in hexadecimal, since a path need not fit Hydra's grammar

    def listen(self) -> None:
        for journal in self.folder.glob("*.journal"):
            with journal.open("rb") as file:
                file.seek(self._read[journal])
                lines = file.read().split(b"\n")[:-1]
            for line in lines:
                self._read[journal] += len(line) + 1
                number, outcome = json.loads(line)
                self.begun.add(number)
                if outcome and number not in self.ended:  # a cluster may run a pack twice
                    self.ended.add(number)
                    self.report(number, Outcome(**outcome))


def run_pack(config: Any) -> None:
    """The task that a Hydra launcher runs. Its journal gets a line as each job begins, and one as it ends."""
    path = Path(os.fsdecode(bytes.fromhex(config.pack_file)))
    pack = read_json(path)
    if pack["parent"]:
        _end_with(pack["parent"])
    sys.path += [folder for folder in pack["import_paths"] if folder not in sys.path]
    threads = pack["threads"] or int(os.environ.get("SLURM_CPUS_PER_TASK") or torch.get_num_threads())
    torch.set_num_threads(threads)
    manage_memory()

    def note(number: int, outcome: Outcome | None) -> None:
        with path.with_suffix(".journal").open("a", encoding="utf-8") as file:
            file.write(json.dumps([number, outcome and asdict(outcome)]) + "\n")

    with threadpool_limits(threads):
        for number, fields in pack["jobs"]:
            job = Job(**fields)
            note(number, None)
            try:
                outcome = attempt(job, slot_of(job.config, data_of(job.config)))
            except Exception as error:  # the data or the user's code may be missing on this machine
                outcome = Outcome.of(error, job)
            note(number, outcome)


@cache
def _end_with(parent: int) -> None:
    """Or else the workers of a sweep that was killed would train on."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix" and os.getpid() != parent:
        threading.Thread(target=watch, daemon=True).start()
