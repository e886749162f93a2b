"""From an experiment's grids to rounds of configs. Nothing here imports torch."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

from ecc.config.configs import Config, unknown_key
from ecc.errors import one_of, require

EARLIER = "earlier"  # as model.members: the finished jobs of the experiment's earlier rounds
DataKind = Literal["images", "tables", "signals"]
Grid = dict[str, list[Any]]
Compose = Callable[[dict[str, Any]], tuple[Config, set[str]]]  # the config for some values, and the keys left unused


@dataclass(frozen=True)
class GridPoint:
    config: Config
    values: dict[str, Any]  # the settings that make it what it is
    experiment: str | None = None
    only: DataKind | None = None
    most_rows: int | None = None  # it is skipped on more training rows than this
    command: str | None = None


def rounds_of(name: str, experiment: Config, axes: Grid) -> list[list[Grid]]:
    """Returns each round's grids, with the experiment's `common` settings filled in."""
    rounds = experiment.get("rounds")
    require(
        isinstance(rounds, list)
        and all(isinstance(grids, list) and all(isinstance(grid, dict) for grid in grids) for grids in rounds),
        f"experiment={name} needs `rounds`, a list of rounds that are each a list of grids, "
        "or else the first line `# @package _global_`.",
    )
    rounds = [[_axes(experiment.get("common", {}) | grid) for grid in grids] for grids in experiment["rounds"]]
    # Naming models that the experiment has picks their grids, rather than putting them in every other model's.
    listed = {model for grids in rounds for grid in grids for model in grid.get("model", [])}
    if "model" in axes and listed >= (wanted := set(axes["model"])):
        return [[grid for grid in grids if wanted & set(grid.get("model", []))] for grids in rounds]
    return rounds


def expand(grids: list[Grid], axes: Grid, compose: Compose, experiment: str | None) -> list[GridPoint]:
    """Returns one round's points, sorted by seed since those of a seed share work. The `axes` win over a grid."""
    points = [point for grid in grids for point in _points(dict(grid), axes, compose, experiment)]
    return sorted(points, key=lambda point: str(point.config["seed"]))


def _points(grid: Grid, axes: Grid, compose: Compose, experiment: str | None) -> Iterator[GridPoint]:
    [only] = grid.pop("only", [None])
    [most_rows] = grid.pop("most_rows", [None])
    one_of("only", only, [None, *get_args(DataKind)])
    for combination in itertools.product(*(grid | axes).values()):
        values = dict(zip(grid | axes, combination))
        config, unused = compose(values)
        if stray := {key for key in unused - set(axes) if not _regrouped(key, axes)}:
            raise unknown_key(min(stray), [config])
        used = {key: value for key, value in values.items() if key not in unused}
        yield GridPoint(config, used, experiment, only, most_rows)


def _regrouped(key: str, axes: Grid) -> bool:
    """Tells whether the axes chose the group that a grid's key belongs to, so that the key may not apply."""
    group = key.partition(".")[0]
    return group in axes or (group == "kernel" and "model" in axes)


def _axes(grid: dict[str, Any]) -> Grid:
    return {key: values if isinstance(values, list) else [values] for key, values in grid.items()}
