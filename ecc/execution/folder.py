"""The files through which a pool, its supervisors and its workers talk. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path

from ecc.execution.mailbox import Journal, Mailbox


@dataclass(frozen=True)
class PoolFolder:
    """One pool's folder. A mailbox remembers what it has received, so a reader keeps the one that it gets here."""

    path: Path

    @property
    def setup(self) -> Path:
        """Returns the file that holds what all workers share."""
        return self.path / "setup.joblib"

    def opening(self) -> Mailbox:
        """Returns the mailbox for the function that makes a worker's state, and whether `setup` is written yet."""
        return Mailbox(self.path / "opening")

    def closing(self) -> Mailbox:
        """Returns the mailbox in which the pool ends all its workers."""
        return Mailbox(self.path / "closing")

    def tasks(self, index: int) -> Mailbox:
        """Returns the mailbox in which the pool gives a worker a number and a task."""
        return Mailbox(self.path / f"{index}.task")

    def answers(self, index: int) -> Mailbox:
        """Returns the mailbox for a task's number and answer. A new process announces itself by the answer None."""
        return Mailbox(self.path / f"{index}.answer")

    def kills(self, index: int) -> Mailbox:
        """Returns the mailbox in which the pool asks a supervisor for a new process."""
        return Mailbox(self.path / f"{index}.kill")

    def journal(self, index: int) -> Journal:
        """Returns the journal of what a worker's tasks report while they run."""
        return Journal(self.path / f"{index}.journal")

    def started(self, index: int) -> Path:
        """Returns the file by which a supervisor knows that its process started. The two are on one machine."""
        return self.path / f"{index}.started"
