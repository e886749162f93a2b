"""The studies' trials in Optuna's journal storage, so that the same question asked again goes on where it stopped.

Each search writes a file of its own, and reads those of the searches before it. So no search waits for another's lock,
and a line that a kill cut off stays the last of its file, where Optuna passes over it. TPE samples in memory, and only
a trial that has ended is written: one line for each.
"""

import math
import time
import uuid
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from ecc.data.core import digest
from ecc.errors import explain, warn
from ecc.io.files import writing
from ecc.io.text import safe_name
from ecc.learners import naming
from ecc.searches.context import SearchInputs
from ecc.searches.distributions import as_params, as_values, distributions_of, lie_within, quiet_optuna
from ecc.searches.results import TrialOutcome
from ecc.searches.studies import FamilyStudy, TrialRecord


class StudyStorage:
    """The stored trials of one question about one split."""

    def __init__(self, inputs: SearchInputs) -> None:
        data = inputs.data
        question = digest(data.split, naming.identity(data.variant), inputs.seed, repr(inputs.question))
        self._runs_folder = inputs.store / safe_name(data.name)
        self._folder = self._runs_folder / ".searches" / question
        self._file = self._folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.log"  # names sort by age
        self._written: dict[str, optuna.Study] = {}

    def restore(self, studies: Sequence[FamilyStudy]) -> None:
        """Gives each study its earlier trials, but for those outside today's ranges and those whose run is gone."""
        by_key = {study.key: study for study in studies}
        for key, trial in self._earlier_trials():
            study = by_key.get(key)
            run = trial.user_attrs["run"]
            if study and lie_within(trial.params, study.ranges) and (run is None or (self._runs_folder / run).exists()):
                study.records.append(_as_record(trial, study))

    def add(self, study: FamilyStudy, record: TrialRecord) -> None:
        """Stores a trial, unless it lacked time: a later search may have more."""
        if record.outcome == TrialOutcome.SLOW:
            return
        with writing(self._file), quiet_optuna():
            if study.key not in self._written:
                self._written[study.key] = optuna.create_study(storage=self._storage, study_name=study.key)
            self._written[study.key].add_trial(_as_trial(record, study))

    @cached_property
    def _storage(self) -> JournalStorage:
        self._folder.mkdir(parents=True, exist_ok=True)
        return _journal(self._file)

    def _earlier_trials(self) -> Iterator[tuple[str, FrozenTrial]]:
        """Yields each stored trial with its study's key, the oldest search's first."""
        for file in sorted(self._folder.glob("*.log")):
            try:
                storage = _journal(file)
            except (OSError, ValueError, KeyError) as error:
                warn(f"The earlier trials in {file} cannot be read, but their runs are still used. {explain(error)}")
                continue
            for key in optuna.get_all_study_names(storage):
                for trial in optuna.load_study(study_name=key, storage=storage).get_trials(deepcopy=False):
                    yield key, trial


def _journal(file: Path) -> JournalStorage:
    lock = JournalFileOpenLock(str(file))  # the default lock needs symbolic links, which some file systems lack
    return JournalStorage(JournalFileBackend(str(file), lock))


def _as_trial(record: TrialRecord, study: FamilyStudy) -> FrozenTrial:
    scored = record.objective is not None and not math.isnan(record.objective)
    return optuna.create_trial(
        state=TrialState.COMPLETE if scored else TrialState.FAIL,
        value=record.objective if scored else None,
        params=as_params(record.values, study.ranges),
        distributions=distributions_of(study.ranges),
        user_attrs={
            "outcome": record.outcome,
            "seconds": record.seconds,
            "run": record.run,
            "promoted": record.level,
            "cut_short": record.cut_short,
            "planned": record.planned,
            "training": record.training,
        },
    )


def _as_record(trial: FrozenTrial, study: FamilyStudy) -> TrialRecord:
    notes = trial.user_attrs
    return TrialRecord(
        values=as_values(trial.params, study.ranges),
        outcome=TrialOutcome(notes["outcome"]),
        objective=trial.value,
        seconds=notes["seconds"],
        run=notes["run"],
        level=int(notes["promoted"]),
        cut_short=notes["cut_short"],
        planned=notes.get("planned", notes["seconds"]),
        training=notes.get("training", notes["seconds"]),
    )
