"""A line for each trial, in the store, so that the same question asked again goes on where it stopped."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ecc.data.core import digest
from ecc.io.files import writing
from ecc.io.text import safe_name
from ecc.learners import naming
from ecc.searches.arms import Record
from ecc.searches.workshop import Outcome, Setting


class Journal:
    def __init__(self, setting: Setting) -> None:
        data = setting.data
        name = digest(data.split, naming.identity(data.variant), setting.seed, repr(setting.question))
        self.path: Path = setting.store / safe_name(data.name) / ".searches" / f"{name}.jsonl"

    def records(self) -> Iterator[Record]:
        """A line that a killed search left unfinished is passed over, and so is one whose run is gone."""
        for line in self.path.read_text(errors="replace").splitlines() if self.path.exists() else ():
            with suppress(ValueError, TypeError, KeyError):
                saved = json.loads(line)
                values = {key: tuple(own) if isinstance(own, list) else own for key, own in saved["values"].items()}
                record = Record(**saved | {"outcome": Outcome(saved["outcome"]), "values": values})
                if record.run is None or self.path.parent.with_name(record.run).exists():
                    yield record

    def add(self, record: Record) -> None:
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write(f"\n{json.dumps(asdict(record), default=repr)}")
