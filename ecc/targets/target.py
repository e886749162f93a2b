"""A chip, as a file of conf/target/ describes it."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ecc.config.configs import CONF
from ecc.config.presets import as_number, target_settings
from ecc.errors import check_amount, listing, one_of, require
from ecc.io.files import as_path
from ecc.io.units import SIZE
from ecc.targets.cores import CORES


@dataclass(frozen=True)
class Target:
    """A chip. Its `core` is emulated and timed, `clock` is in hertz, and a model may fill `flash` and `ram` bytes."""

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
        """Makes a target from settings, a YAML file, or a name in `conf`/target or among ours.

        A setting that is left out is that of its core.
        """
        if isinstance(source, Target):
            return source
        if isinstance(source, Mapping):
            given = dict(source)
        else:
            given = target_settings(os.fspath(source), conf or as_path("conf"), CORES)
        known = [field.name for field in fields(cls)]
        for key in given:
            require(key in known, f"A target has no setting {key}. Its settings are {listing(known)}.")
        require(given.get("core"), f"A target must name its core: {listing(CORES, 'or')}.")
        one_of("target.core", given["core"], CORES)
        settings = target_settings(given["core"], CONF, CORES) | given
        flags = shlex.split(settings["flags"]) if isinstance(settings["flags"], str) else settings["flags"] or ()
        return cls(
            name=settings["name"],
            core=settings["core"],
            compiler=str(settings["compiler"]),
            flags=tuple(map(str, flags)),
            clock=_number(settings["clock"]),
            flash=_size("flash", settings["flash"]),
            ram=_size("ram", settings["ram"]),
        )


def _size(name: str, value: Any) -> Any:
    number = _number(value)
    return SIZE.read(f"target.{name}", number) if isinstance(number, str) else number


def _number(value: Any) -> Any:
    number = as_number(value)
    return int(number) if isinstance(number, float) and number.is_integer() else number
