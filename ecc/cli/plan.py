"""From a command line and an experiment's grids to rounds of jobs. Nothing here imports torch."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ecc.cli.config import Composer, Config, unknown_key
from ecc.cli.overrides import PATHS, Request, spell
from ecc.errors import one_of, require
from ecc.io.files import as_path

EARLIER = "earlier"  # as model.members: the finished jobs of the experiment's earlier rounds
PLACEMENT = ("store", "device", "force", "pack")  # these change where a job runs, not what it gives
Grid = dict[str, list[Any]]


@dataclass
class Job:
    config: Config
    words: str  # what sets it apart, for when it fails before it has a label
    command: str  # gives this run again
    experiment: str | None = None
    only: str | None = None  # "images" or "tables"
    most_rows: int | None = None  # it is skipped on more training rows than this


def plan(request: Request, composer: Composer) -> list[list[Job]]:
    axes = dict(request.axes)
    experiments = axes.pop("experiment", [None])
    ignored, configs, rounds = set(axes), [], []
    for name in experiments:
        for grids in _rounds(name, axes, composer):
            jobs = []
            for grid in grids:
                [only], [most_rows] = grid.pop("only", [None]), grid.pop("most_rows", [None])
                one_of("only", only, [None, "images", "tables"])
                for values in _product(grid | axes):
                    config, unused = composer.settle(values, request.added)
                    ignored &= unused
                    configs.append(config)
                    if stray := {key for key in unused - set(axes) if not _regrouped(key, axes)}:
                        raise unknown_key(min(stray), [config])
                    used = {key: value for key, value in values.items() if key not in unused}
                    jobs.append(replace(_job(config, used, request, name), only=only, most_rows=most_rows))
            rounds.append(sorted(jobs, key=lambda job: str(job.config["seed"])))  # a seed's jobs share work
    if ignored:
        raise unknown_key(min(ignored), configs)
    return [jobs for jobs in rounds if jobs]


def _regrouped(key: str, axes: Grid) -> bool:
    """Whether the command line chose the group that a grid's key belongs to, so that the key may not apply."""
    group = key.partition(".")[0]
    return group in axes or (group == "kernel" and "model" in axes)


def _rounds(name: str | None, axes: Grid, composer: Composer) -> list[list[Grid]]:
    if name is None:
        return [[{}]]
    experiment = composer.compose({"experiment": name})["experiment"]
    shape = isinstance(experiment.get("rounds"), list) and all(
        isinstance(grids, list) and all(isinstance(grid, dict) for grid in grids) for grids in experiment["rounds"]
    )
    require(shape, f"experiment={name} needs `rounds`: a list of rounds, each a list of grids.")
    rounds = [[_axes(experiment.get("common", {}) | grid) for grid in grids] for grids in experiment["rounds"]]
    # Naming models that the experiment has picks their grids, rather than putting them in every other model's.
    listed = {model for grids in rounds for grid in grids for model in grid.get("model", [])}
    if "model" in axes and listed >= set(axes["model"]):
        wanted = set(axes["model"])
        return [[grid for grid in grids if wanted & set(grid.get("model", []))] for grids in rounds]
    return rounds


def _axes(grid: dict[str, Any]) -> Grid:
    return {key: values if isinstance(values, list) else [values] for key, values in grid.items()}


def _product(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values)) for values in itertools.product(*grid.values()))


def _job(config: Config, values: dict[str, Any], request: Request, experiment: str | None) -> Job:
    config["store"] = str(as_path(config["store"] or "."))
    for key in ("path", "test_path", "root"):
        if isinstance(config["data"].get(key), str):
            config["data"][key] = str(as_path(config["data"][key]))  # workers may start in another folder

    def spelled(chosen: dict[str, Any]) -> list[str]:
        return [
            spell("+" * (key in request.added) + key, value) for key, value in chosen.items() if key not in PLACEMENT
        ]

    words = spelled(values)
    if config["model"].get("members") == EARLIER:
        typed = {key: value for key, value in values.items() if key in request.axes}
        words = ["-m", *spelled({"experiment": experiment, **typed})]
    folder = [spell("--config-dir", request.config_dir)] if request.config_dir else []
    own = " ".join(spelled({key: value for key, value in values.items() if key not in PATHS}))
    return Job(config, own or "the default model", " ".join(["ecc train", *folder, *words]), experiment)
