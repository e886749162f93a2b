"""Composing configs without Hydra, which only the command line uses. Nothing here imports torch."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from ecc.config.configs import CONF, Config, require_option, set_values
from ecc.config.grids import Grid, GridPoint, expand, rounds_of
from ecc.errors import one_of
from ecc.io.files import as_path

DEFAULT_GROUPS = {"features": "none", "model": "ldc", "teacher": "none"}  # as in conf/train.yaml
YAML_SUFFIXES = ".yaml", ".yml"


def preset(group: str, name: str) -> Config:
    """Reads one of our own YAML files."""
    require_option(group, name, sorted(path.stem for path in (CONF / group).glob("*.yaml")))
    return yaml.safe_load((CONF / group / f"{name}.yaml").read_text(encoding="utf-8"))


def experiment_rounds(name: str, axes: Grid, placement: Config) -> list[list[GridPoint]]:
    """Returns the rounds of one of our experiments. Every config also gets `placement`: the store, device and force."""
    compose = partial(_training_config, placement)
    return [expand(grids, axes, compose, name) for grids in rounds_of(name, preset("experiment", name), axes)]


def _training_config(placement: Config, values: dict[str, Any]) -> tuple[Config, set[str]]:
    """Returns what Hydra composes from our own YAML files, and the keys left unused. A test holds the two equal."""
    config: Config = {"seed": 0, "augment": 0, "arithmetic": "float", "bits": 32}
    config["data"] = dict.fromkeys(["per_class", "val", "range"])
    for group, default in DEFAULT_GROUPS.items():
        config[group] = preset(group, values.get(group, default))
        if defaults := config[group].pop("defaults", None):
            [(included, name)] = defaults[0].items()
            if included.startswith("/kernel@"):
                config[group]["kernel"] = config["kernel"] = preset("kernel", values.get("kernel", name))
            elif included.startswith("/model@"):
                config[group] = preset("model", name)
    settings = {key: value for key, value in values.items() if key not in (*DEFAULT_GROUPS, "kernel")}
    unused = set_values(config, settings)
    return config | placement, unused


def read_preset(source: str | Path) -> Config:
    """Returns the prices of an `economics` preset, given its name or its YAML file."""
    if not str(source).endswith(YAML_SUFFIXES):
        return preset("economics", str(source))
    return {key: as_number(value) for key, value in _read_as_text(as_path(source)).items() if key != "defaults"}


def target_settings(source: str, conf: Path, cores: Collection[str]) -> Config:
    """Returns a target's settings as text, given its YAML file, or its name in `conf`/target or among ours.

    As in Hydra, a file's `defaults` name the targets that it builds on. Those named after `cores` are always ours.
    """
    path = as_path(source)
    if path.suffix.lower() not in YAML_SUFFIXES:
        files = {file.stem: file for folder in (CONF, conf) for file in (folder / "target").glob("*.yaml")}
        one_of("target", source, sorted(files))
        path = files[source]
    settings = _read_as_text(path)
    inherited: Config = {}
    for base in settings.pop("defaults", ()):
        if base != "_self_":
            inherited |= target_settings(str(base), CONF if base in cores else conf, cores)
    return inherited | {"name": path.stem} | settings


def as_number(value: Any) -> Any:
    """Returns a setting as a float if it reads as one, as None if it reads as YAML's null, and otherwise as it is."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return None if value in ("null", "~", "") else value


def _read_as_text(path: Path) -> Config:
    from ecc.data.readers.delimited import read_settings  # the readers are slow to import

    return read_settings(path)
