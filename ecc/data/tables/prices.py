"""What a row pays for the columns that a model reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecc.data.core import Column


@dataclass(frozen=True)
class ColumnPrices:
    separate: np.ndarray  # of each column
    members: np.ndarray  # columns × groups
    shared: np.ndarray  # of each group

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "ColumnPrices | None":
        """Returns the columns' prices, or None without data.costs."""
        if all(column.cost is None for column in columns):
            return None
        groups = {column.group: column.group_cost for column in columns if column.group}
        members = np.array([[column.group == group for group in groups] for column in columns], dtype=bool)
        return cls(np.array([column.cost or 0.0 for column in columns]), members, np.array([*groups.values()]))

    def __call__(self, read: np.ndarray) -> np.ndarray:
        """Returns what each row pays, given a mask of rows × columns that marks what is read."""
        return read @ self.separate + (read @ self.members) @ self.shared

    @property
    def total(self) -> float:
        return float(self.separate.sum() + self.shared.sum())
