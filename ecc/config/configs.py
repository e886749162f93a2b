"""Configs as plain dictionaries, and setting their values by dotted keys. Nothing here imports torch."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ecc.errors import EccError, listing, require, suggestion

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # in a wheel; in a checkout
Config = dict[str, Any]


def require_option(group: str, name: str, known: list[str]) -> None:
    hint = suggestion(name, known, f"{group}=") or f" Choose {listing(known, 'or', 30)}."
    require(name in known, f"There is no {group} called {name}.{hint}")


def set_values(config: Config, values: dict[str, Any], added: Collection[str] = ()) -> set[str]:
    """Sets values by dotted keys, and returns the keys that have no place. Keys that are `added` may be new."""
    return {key for key, value in values.items() if not _set(config, key, value, key in added)}


def _set(config: Config, key: str, value: Any, add: bool) -> bool:
    *path, last = key.split(".")
    node: Any = config
    for name in path:
        node = node.get(name) if isinstance(node, dict) else None
    if not isinstance(node, dict) or not (add or last in node):
        return False
    if isinstance(node.get(last), dict) and not isinstance(value, dict):
        example = next(reversed(node[last]), "NAME")
        raise EccError(f"{key} is a group of settings. Set one of them, as in {key}.{example}=…")
    node[last] = value
    return True


def _keys(config: Config, prefix: str = "") -> Iterator[str]:
    for name, value in config.items():
        if not name.startswith("_"):
            yield prefix + name
            yield from _keys(value, f"{prefix}{name}.") if isinstance(value, dict) else ()


def unknown_key(key: str, configs: list[Config]) -> EccError:
    """Returns the error for a key that none of the configs has, with the nearest keys that they do have."""
    known = list(dict.fromkeys(name for config in configs for name in _keys(config)))
    if key.partition(".")[0] == "kernel" and "kernel" not in known and "model" in known:
        return EccError(f"{key} does not apply: this model has no kernel. Choose model=svc or model=perceptron.")
    group, dot, last = key.rpartition(".")
    siblings = [name for name in known if name.rpartition(".")[0] == group]
    hint = suggestion(last, [name.rpartition(".")[2] for name in siblings], group + dot)
    if not hint:
        hint = f" The settings here are {listing(siblings, most=20)}." if siblings else suggestion(key, known)
    return EccError(f"There is no setting {key}.{hint or ' See --help.'}")
