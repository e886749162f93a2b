"""Configs as plain dictionaries. Hydra composes each choice of groups once; values are then set directly."""

import copy
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.object_type import ObjectType
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ecc.cli.overrides import MAPPINGS, NAME_LISTS, TEXT
from ecc.errors import EccError, listing, require, suggestion
from ecc.io.files import as_path

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # in a wheel; in a checkout
GROUPS = {"train": ("experiment", "data", "features", "model", "kernel", "teacher"), "evaluate": ("economics",)}

Config = dict[str, Any]


class Composer:
    """Looks for configs in ours, then in `config_dir` or, without one, in ./conf."""

    def __init__(self, command: str, config_dir: str | None) -> None:
        self.command, self.groups = command, GROUPS.get(command, ())
        self.own = as_path(config_dir or "conf")
        require(config_dir is None or self.own.is_dir(), f"--config-dir {self.own} is not a folder.")
        # A user's YAML names the user's code, which lies here or beside the configs.
        self.import_paths = list(dict.fromkeys(map(str, [Path.cwd(), self.own.parent, self.own])))
        self._composed: dict[tuple[str, ...], Config] = {}

    def __enter__(self) -> Self:
        from hydra import version

        version.setbase("1.3")
        setup_globals()
        search = create_config_search_path(f"file://{CONF}")
        if self.own.is_dir() and self.own != CONF:
            search.prepend("command-line", f"file://{self.own}", anchor=SearchPathQuery(provider="schema"))
        self.loader = ConfigLoaderImpl(search)
        self._added = [path for path in self.import_paths if path not in sys.path]
        sys.path += self._added
        return self

    def __exit__(self, *_: object) -> None:
        sys.path[:] = [path for path in sys.path if path not in self._added]

    def options(self, group: str) -> list[str]:
        return self.loader.get_group_options(group, ObjectType.CONFIG)

    def load(self, overrides: list[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        try:
            return self.loader.load_configuration(self.command, overrides, mode, from_shell=False)
        except (HydraException, OmegaConfBaseException, YAMLError) as error:
            raise EccError(" ".join(str(error).split("Config search path")[0].split())) from None

    def compose(self, choices: dict[str, Any]) -> Config:
        """The config for these group choices. A kernel chosen for a model that has none is left out."""
        if "kernel" in choices:
            without = self.compose({group: choice for group, choice in choices.items() if group != "kernel"})
            if "kernel" not in without:
                return without
        key = tuple(f"{group}={'none' if choice is None else choice}" for group, choice in sorted(choices.items()))
        if key not in self._composed:
            for group, _, choice in (override.partition("=") for override in key):
                if choice not in (known := self.options(group)):
                    hint = suggestion(choice, known, f"{group}=") or f" Choose {listing(known, 'or', 30)}."
                    raise EccError(f"There is no {group} called {choice}.{hint}")
            config: Any = OmegaConf.to_container(self.load(list(key)))
            self._composed[key] = {name: value for name, value in config.items() if name != "hydra"}
        return copy.deepcopy(self._composed[key])

    def settle(self, values: dict[str, Any], added: set[str]) -> tuple[Config, set[str]]:
        """The config with `values` set, and the keys that it has no place for."""
        config = self.compose({key: value for key, value in values.items() if key in self.groups})
        unused = {"kernel"} & set(values) - set(config)
        for key, value in values.items():
            if key not in self.groups and not _set(config, key, value, key in added):
                unused.add(key)
        if "${" in repr(config):
            try:
                config = OmegaConf.to_container(OmegaConf.create(config), resolve=True)  # type: ignore[assignment]
            except OmegaConfBaseException as error:
                raise EccError(str(error).splitlines()[0]) from None
        return config, unused

    def single(self, values: dict[str, Any]) -> Config:
        config, unused = self.settle(values, set())
        if unused:
            raise unknown_key(min(unused), [config])
        return config

    def help(self, purpose: str) -> str:
        text = (CONF / f"{self.command}.yaml").read_text(encoding="utf-8")
        examples, _, body = text.partition("\n\n")
        lines = [f"{purpose}.", "", re.sub(r"(?m)^# ?", "  ", examples), ""]
        if self.groups:
            lines += ["Groups (GROUP=OPTION, then GROUP.SETTING=VALUE; --cfg job shows the settings):"]
            lines += [f"  {group}: {', '.join(self.options(group))}" for group in self.groups] + [""]
        settings = re.sub(r"(?ms)^(defaults|hydra):.*?(\n\n|\Z)", "", body).strip()
        return "\n".join([*lines, "Settings:", *(f"  {line}" for line in settings.splitlines())])


def _set(config: Config, key: str, value: Any, add: bool) -> bool:
    *path, last = key.split(".")
    node: Any = config
    for name in path:
        node = node.get(name) if isinstance(node, dict) else None
    if not isinstance(node, dict) or not (add or last in node):
        return False
    if isinstance(node.get(last), dict) and not isinstance(value, dict):
        raise EccError(
            f"{key} is a group of settings. Set one of them, as in {key}.{next(reversed(node[last]), 'NAME')}=…"
        )
    if key in TEXT | MAPPINGS | NAME_LISTS:
        value = [*map(_literal, value)] if isinstance(value, list) else _literal(value)
    node[last] = value
    return True


def _literal(value: Any) -> Any:
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _keys(config: Config, prefix: str = "") -> Iterator[str]:
    for name, value in config.items():
        if not name.startswith("_"):
            yield prefix + name
            yield from _keys(value, f"{prefix}{name}.") if isinstance(value, dict) else ()


def unknown_key(key: str, configs: list[Config]) -> EccError:
    known = list(dict.fromkeys(name for config in configs for name in _keys(config)))
    group = key.partition(".")[0]
    if group == "kernel" and group not in known and "model" in known:
        return EccError(f"{key} does not apply: this model has no kernel. Choose model=svc or model=perceptron.")
    siblings = [name for name in known if name.rpartition(".")[0] == key.rpartition(".")[0]]
    hint = suggestion(key.rpartition(".")[2], [name.rpartition(".")[2] for name in siblings], key[: key.rfind(".") + 1])
    hint = hint or (f" The settings here are {listing(siblings, most=20)}." if siblings else suggestion(key, known))
    return EccError(f"There is no setting {key}.{hint or ' See --help.'}")
