"""A chip, as a file of conf/target/ describes it."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ecc.config.configs import CONF
from ecc.errors import check_amount, listing, one_of, require
from ecc.io.files import as_path
from ecc.io.units import SIZE
from ecc.targets.cores import CORES


@dataclass(frozen=True)
class Target:
    """`core` is what is emulated and timed. `clock` is in hertz. `flash` and `ram` are the bytes left for a model."""

    name: str
    core: str
    compiler: str
    flags: tuple[str, ...]
    clock: float
    flash: float | None = None
    ram: float | None = None

    def __post_init__(self) -> None:
        check_amount("target.clock", self.clock, zero=False)
        for name, value in self.room.items():
            check_amount(f"target.{name}", value)

    @property
    def room(self) -> dict[str, float]:
        return {name: value for name in ("flash", "ram") if (value := getattr(self, name)) is not None}

    @classmethod
    def of(cls, source: "Target | Mapping[str, Any] | str | Path", conf: Path | None = None) -> "Target":
        """From settings, a YAML file, or a name in `conf`/target or among ours. What is left out is as for its core."""
        if isinstance(source, Target):
            return source
        given = dict(source) if isinstance(source, Mapping) else _read(os.fspath(source), conf or as_path("conf"))
        for key in given:
            known = [field.name for field in fields(cls)]
            require(key in known, f"A target has no setting {key}. Its settings are {listing(known)}.")
        require(given.get("core"), f"A target must name its core: {listing(CORES, 'or')}.")
        one_of("target.core", given["core"], CORES)
        settings = _read(given["core"], CONF) | given
        flags = shlex.split(settings["flags"]) if isinstance(settings["flags"], str) else settings["flags"] or ()
        numbers = _number(settings["clock"]), *(_size(name, settings[name]) for name in ("flash", "ram"))
        return cls(settings["name"], settings["core"], str(settings["compiler"]), tuple(map(str, flags)), *numbers)


def _read(name: str, conf: Path) -> dict[str, Any]:
    """As in Hydra, a file's `defaults` name the targets that it builds on."""
    from ecc.data.readers.delimited import read_settings

    path = as_path(name)
    if path.suffix.lower() not in (".yaml", ".yml"):
        files = {file.stem: file for folder in (CONF, conf) for file in (folder / "target").glob("*.yaml")}
        one_of("target", name, sorted(files))
        path = files[name]
    settings, inherited = read_settings(path), dict[str, Any]()
    for base in settings.pop("defaults", ()):
        if base != "_self_":
            inherited |= _read(str(base), CONF if base in CORES else conf)
    return inherited | {"name": path.stem} | settings


def _size(name: str, value: Any) -> Any:
    number = _number(value)
    return SIZE.read(f"target.{name}", number) if isinstance(number, str) else number


def _number(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        return int(float(value)) if float(value).is_integer() else float(value)
    return None if value in ("null", "~", "") else value
