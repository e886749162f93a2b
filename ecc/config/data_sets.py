"""From a config to its data. Nothing here imports torch."""

import json
from dataclasses import replace

from ecc.config.configs import Config
from ecc.config.instantiating import instantiate
from ecc.data import Data
from ecc.data.splits import Splitting
from ecc.errors import EccError, warn
from ecc.io.progress import Progress


class DataSets:
    """Loads a data set once for all the configs that differ at most in data.per_class."""

    def __init__(self) -> None:
        self._loaded: dict[str, Data | EccError] = {}

    def __call__(self, settings: Config) -> Data:
        key = json.dumps({name: value for name, value in settings.items() if name != "per_class"})
        if key not in self._loaded:
            try:
                self._loaded[key] = instantiate(json.loads(key), "data")
            except EccError as error:  # kept too, so that a failed download is not tried again for every job
                self._loaded[key] = error
        if isinstance(data := self._loaded[key], EccError):
            raise data
        return with_per_class(data, settings.get("per_class"))


def with_per_class(data: Data, per_class: int | None) -> Data:
    """Returns the data with `per_class` set, unless it is set already."""
    checked = Splitting(per_class=per_class).per_class
    return replace(data, variant={"per_class": checked, **data.variant}) if checked else data


def introduce(data: Data, progress: Progress) -> None:
    """Says what was understood of the data, and gives its warnings."""
    for line in (repr(data), *data.notes):
        progress.say(line)
    for line in data.warnings:
        warn(line)
