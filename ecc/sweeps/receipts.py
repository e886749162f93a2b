"""Which runs a finished command gave, so that it can be answered again without importing torch.

Only the learners can tell which run a config means, and they need torch. So a receipt holds for the very same configs,
rows and source code, and only while all of its runs are whole. Deleting one costs nothing but that import.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecc.config.configs import Config
from ecc.data.core import Data, digest
from ecc.errors import EccError
from ecc.io.files import as_path, read_json, to_json, write_text
from ecc.runs.record import Run, checksum, open_run
from ecc.sweeps.grids import GridPoint

WRAPPERS = "ecc.learners.Module", "ecc.learners.Estimator"  # of a user's code and files, which may change unseen


@dataclass(frozen=True)
class Receipt:
    path: Path
    data_sets: list[Data]

    @classmethod
    def of(cls, rounds: list[list[GridPoint]], load: Callable[[Config], Data]) -> "Receipt | None":
        """None if the command must always be looked at in full."""
        configs = [point.config for points in rounds for point in points]
        if not all(_repeatable(config) and config["store"] == configs[0]["store"] for config in configs):
            return None
        try:
            asked = [[(point.config, point.experiment, point.only) for point in points] for points in rounds]
            distinct = {repr(config["data"]): config["data"] for config in configs}
            data_sets = [*map(load, distinct.values())]
            rows = [(data.name, data.split, data.variant, data.schema.to_dict()) for data in data_sets]
            path = as_path(configs[0]["store"] or ".") / ".receipts" / f"{digest(asked, rows)}.json"
        except Exception:  # the sweep itself says what is wrong with each job
            return None
        return cls(path, list({data.split: data for data in data_sets}.values()))

    def runs(self) -> list[Run] | None:
        """None unless there is nothing to train."""
        with suppress(OSError, ValueError, KeyError, TypeError, EccError):
            if (kept := read_json(self.path))["code"] == _source_digest():
                return [open_run(self.path.parents[1] / folder) for folder in kept["runs"]]
        return None

    def write(self, runs: list[Run]) -> None:
        folders = sorted({"/".join(run.folder.parts[-2:]) for run in runs})
        with suppress(OSError):
            write_text(self.path, to_json({"code": _source_digest(), "runs": folders}))


def _repeatable(config: Config) -> bool:
    targets = _targets({key: value for key, value in config.items() if key != "data"})
    ours = all(target.rpartition(".")[0] == "ecc.learners" and target not in WRAPPERS for target in targets)
    return ours and config["force"] is False


def _targets(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and "_target_" in node:
        yield str(node["_target_"])
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _targets(child)


def _source_digest() -> str:
    return digest([checksum(path.read_bytes()) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
