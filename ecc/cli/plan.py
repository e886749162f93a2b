"""From `ecc train`'s arguments to rounds of configs. Nothing here imports torch."""

from dataclasses import replace
from functools import partial
from typing import Any

from hydra.core.override_parser.types import Glob

from ecc.cli.config import Composer
from ecc.cli.overrides import Request
from ecc.config.configs import unknown_key
from ecc.config.grids import EARLIER, Grid, GridPoint, expand, rounds_of
from ecc.errors import require
from ecc.io.files import as_path
from ecc.io.words import as_override

PLACEMENT = ("store", "device", "force", "pack")  # these change where a job runs, not what it gives


def plan(request: Request, composer: Composer) -> list[list[GridPoint]]:
    axes = _unglobbed(request.axes, composer)
    experiments = axes.pop("experiment", [None])
    rounds = [points for name in experiments for points in _rounds(name, axes, request, composer) if points]
    if unused := set(axes).difference(*(point.values for points in rounds for point in points)):
        raise unknown_key(min(unused), [point.config for points in rounds for point in points])
    return [[replace(point, command=_command(point, request)) for point in points] for points in rounds]


def _rounds(name: str | None, axes: Grid, request: Request, composer: Composer) -> list[list[GridPoint]]:
    """Returns an experiment's rounds. One that overrides the main config, as is usual with Hydra, is one round."""
    choices = {"experiment": name} if name else {}
    compose = partial(composer.compose, added=request.added)
    config = composer.choose(choices)
    swept = _unglobbed(request.read(config["hydra"]["sweeper"]["params"] or {}), composer)
    if name and "experiment" in config:
        return [expand(grids, swept | axes, compose, name) for grids in rounds_of(name, config["experiment"], axes)]
    return [expand([{key: [value] for key, value in choices.items()} | swept], axes, compose, None)]


def _unglobbed(axes: Grid, composer: Composer) -> Grid:
    listed = dict(axes)
    for key, values in axes.items():
        if values and isinstance(values[0], Glob):
            listed[key] = values[0].filter(composer.options(key))
        require(listed[key], f"The sweep over {key} has no values.")
    return listed


def _command(point: GridPoint, request: Request) -> str:
    """Returns the command that gives this run again. One that builds on earlier rounds needs its whole experiment."""
    values: dict[str, Any] = point.values
    words = ["ecc train"]
    if request.config_dir:
        words.append(as_override("--config-dir", as_path(request.config_dir)))
    if point.config["model"].get("members") == EARLIER:
        words.append("-m")
        values = {"experiment": point.experiment} | {key: values[key] for key in values if key in request.axes}
    for key, value in values.items():
        if key not in PLACEMENT:
            words.append(as_override(f"+{key}" if key in request.added else key, value))
    return " ".join(words)
