"""Composing configs. Hydra composes each choice of groups once, and plain values are then set directly."""

import copy
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ecc import measures
from ecc.cli.overrides import VERBATIM, Request, quoted
from ecc.config.configs import CONF, Config, require_option, set_values, unknown_key
from ecc.config.instantiating import instantiate
from ecc.config.spelling import config_of, digest_of, is_spelled
from ecc.errors import EccError, require
from ecc.io.files import as_path

GROUPS = {"train": ("experiment", "data", "features", "model", "kernel", "teacher"), "evaluate": ("economics",)}
GROUPS |= {"search": ("data", "economics", "teacher")}
# These commands' `target` names a file of settings, which target.KEY=VALUE then changes.
TARGETED = "evaluate", "search", "export"
FOLDER_KEYS = {"train": "store", "predict": "output"}  # the other commands call it `out`
# Hydra's settings that would have no effect, and what to use instead.
REFUSED = {
    **dict.fromkeys(["run.dir", "sweep.dir", "sweep.subdir", "job.chdir"], "Say where the output goes with {folder}=."),
    "output_subdir": "Each run's settings and command are in its result.json.",
    "sweeper.max_batch_size": "Use pack=N.",
    "callbacks": "Call ecc.sweep from Python, and do the rest around it.",
}
SWEEPER = "ecc has its own sweeper, so hydra/sweeper cannot be chosen. Use -m key=a,b, experiment= or hydra/launcher=."


@contextmanager
def composing(command: str, request: Request) -> Iterator["Composer"]:
    """Looks for configs among ours, then in the request's folder or, without one, in ./conf."""
    folder = as_path(request.config_dir or "conf")
    require(request.config_dir is None or folder.is_dir(), f"--config-dir {folder} is not a folder.")
    require(not any(re.match(r"\W*hydra/sweeper=(?!basic$)", word) for word in request.hydra), SWEEPER)
    # A user's YAML names the user's code, which lies here or beside the configs.
    added = [path for path in dict.fromkeys(map(str, [Path.cwd(), folder.parent, folder])) if path not in sys.path]
    sys.path += added
    try:
        with hydra.initialize_config_dir(str(CONF), "ecc", version_base="1.3"):
            yield Composer(command, request.hydra, folder if folder.is_dir() and folder != CONF else None)
    finally:
        sys.path[:] = [path for path in sys.path if path not in added]


class Composer:
    """Composes one command's configs, from our YAML files and those of the user's `folder`."""

    def __init__(self, command: str, hydra_overrides: list[str], folder: Path | None) -> None:
        self.command = command
        self.groups = GROUPS.get(command, ())
        self.folder = folder
        self._search = [f"hydra.searchpath=[{quoted(f'file://{folder}')}]"] if folder else []
        self._overrides = tuple(hydra_overrides)
        self._loaded: dict[tuple[str, ...], Config] = {}

    def options(self, group: str) -> list[str]:
        folders = [CONF, self.folder] if self.folder else [CONF]
        files = (path.relative_to(folder / group) for folder in folders for path in (folder / group).rglob("*.yaml"))
        return sorted({path.with_suffix("").as_posix() for path in files})

    def load(self, overrides: Collection[str]) -> DictConfig:
        """Has Hydra compose a config, with its own settings under `hydra`."""
        return self._hydra_compose([*self._overrides, *overrides])

    def _hydra_compose(self, overrides: Collection[str]) -> DictConfig:
        try:
            return hydra.compose(self.command, [*self._search, *overrides], return_hydra_config=True)
        except (HydraException, OmegaConfBaseException, YAMLError) as error:
            raise EccError(" ".join(str(error).split("Config search path")[0].split())) from None

    def choose(self, choices: dict[str, Any]) -> Config:
        """Returns the config for these options of the groups. A kernel chosen for a model that has none is left out."""
        if "kernel" in choices:
            without = self.choose({group: choice for group, choice in choices.items() if group != "kernel"})
            if "kernel" not in without:
                return without
        key = tuple(f"{group}={'none' if choice is None else choice}" for group, choice in sorted(choices.items()))
        if key not in self._loaded:
            for group, _, choice in (override.partition("=") for override in key):
                require_option(group, choice, self.options(group))
            self._loaded[key] = OmegaConf.to_container(self.load(key))  # type: ignore[assignment]
            if self._overrides or "experiment" in choices:
                self._refuse_idle_settings(self._loaded[key]["hydra"])
        return self._loaded[key]

    @cached_property
    def _usual_settings(self) -> Any:
        return OmegaConf.to_container(self._hydra_compose([]).hydra)

    def _refuse_idle_settings(self, settings: Config) -> None:
        require(settings["runtime"]["choices"]["hydra/sweeper"] == "basic", SWEEPER)
        for key, remedy in REFUSED.items():
            given = reduce(getitem, key.split("."), settings)
            usual = reduce(getitem, key.split("."), self._usual_settings)
            remedy = remedy.format(folder=FOLDER_KEYS.get(self.command, "out"))
            require(not given or given == usual, f"hydra.{key} has no effect in ecc. {remedy}")

    def compose(self, values: dict[str, Any], added: Collection[str] = ()) -> tuple[Config, set[str]]:
        """Returns the config with `values` set, and the keys that it has no place for."""
        choices = {key: value for key, value in values.items() if key in self.groups}
        written_out = {key: value for key, value in choices.items() if is_spelled(key, value)}
        chosen = self.choose({key: value for key, value in choices.items() if key not in written_out})
        config = copy.deepcopy({key: value for key, value in chosen.items() if key != "hydra"})
        if "limit" in config:  # the table of measures says which there are
            config["limit"] = dict.fromkeys(measures.limitable()) | config["limit"]
        config |= {key: _escaped(config_of(key, text, self._users_model)) for key, text in written_out.items()}
        plain = {key: value for key, value in values.items() if key not in self.groups}
        plain |= {key: _escaped(value) for key, value in plain.items() if key in VERBATIM}
        unused = set_values(config, plain, added) | ({"kernel"} & set(values) - set(config))
        if "${" in repr(config):
            try:
                config = OmegaConf.to_container(OmegaConf.create(config), resolve=True)  # type: ignore[assignment]
            except OmegaConfBaseException as error:
                raise EccError(str(error).splitlines()[0]) from None
        return config, unused

    def _users_model(self, digest: str) -> Config:
        """Returns the config, among the user's own models, of the learner that has this digest."""
        from ecc.learners import naming  # it imports torch
        from ecc.learners.users.wrapping import as_learner

        for name in self.options("model"):
            if self.folder and (self.folder / "model" / f"{name}.yaml").exists():
                with suppress(EccError):
                    config = self.single({"model": name})["model"]
                    if digest_of(naming.identity(as_learner(instantiate(config, "model")))) == digest:
                        return {"_target_": f"{as_learner.__module__}.as_learner", "_args_": [config]}
        raise EccError(
            f"No file in {(self.folder or as_path('conf')) / 'model'} gives the model {digest}. "
            "Name the folder of its config with --config-dir. If its settings or code have changed, change them back."
        )

    def single(self, values: dict[str, Any]) -> Config:
        """Returns the config with `values` set, and refuses a key that it has no place for."""
        if self.command in TARGETED and values.get("target"):
            values = self._with_targets_read(values)
        config, unused = self.compose(values)
        if unused:
            raise unknown_key(min(unused), [config])
        return config

    def _with_targets_read(self, values: dict[str, Any]) -> dict[str, Any]:
        """Puts the targets' settings in place of their names. A `target.KEY` changes every one of them."""
        from ecc.targets.target import Target

        changes = {key.removeprefix("target."): value for key, value in values.items() if key.startswith("target.")}
        targets = [asdict(target.changed(**changes)) for target in Target.several(values["target"], self.folder)]
        require(len(targets) == 1 or self.command != "export", "A model is exported for one target. Name one.")
        others = {key: value for key, value in values.items() if key.partition(".")[0] != "target"}
        return others | {"target": targets if targets[1:] else targets[0]}

    def help(self, purpose: str) -> str:
        examples, _, body = (CONF / f"{self.command}.yaml").read_text(encoding="utf-8").partition("\n\n")
        if self.command == "search":  # it takes these settings too
            body += "\n" + (CONF / "evaluate.yaml").read_text(encoding="utf-8").partition("\n\n")[2]
        lines = [f"{purpose}.", "", re.sub(r"(?m)^# ?", "  ", examples), ""]
        if self.groups:
            lines += ["Groups (GROUP=OPTION, then GROUP.SETTING=VALUE; --cfg job shows the settings):"]
            lines += [f"  {group}: {', '.join(self.options(group))}" for group in self.groups] + [""]
        settings = re.sub(r"(?ms)^(defaults|hydra):.*?(\n\n|\Z)", "", body).strip()
        settings = re.sub(r"(?m)^limit: \{\}(.*)$", lambda line: f"limit:   {line[1]}\n{_limits_help()}", settings)
        return "\n".join([*lines, "Settings:", *(f"  {line}" for line in settings.splitlines())])


def _limits_help() -> str:
    needs = {"target": " It needs a target.", "board": " It needs a target.", "prices": " It needs data.costs."}
    rows = (measures.MEASURES[name] for name in measures.limitable())
    return "\n".join(f"  {row.name + ': null':<27} # {row.meaning}{needs.get(row.source, '')}" for row in rows)


def _escaped(value: Any) -> Any:
    """Escapes `${`, so that a path or a name is not taken for an interpolation."""
    if isinstance(value, list):
        return [*map(_escaped, value)]
    if isinstance(value, dict):
        return {key: _escaped(inner) for key, inner in value.items()}
    return value.replace("${", r"\${") if isinstance(value, str) else value
