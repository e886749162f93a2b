"""A learner's identity, revision, label and command-line settings, all derived from its dataclass fields."""

from collections.abc import Hashable, Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

import numpy as np

from ecc.convert.fingerprint.code import code_digest, qualified_name
from ecc.data.core import digest
from ecc.errors import require
from ecc.learners.traits import traits_of

MANY_DIGITS = 1e12  # from which a whole number is written with an exponent


class Named:
    """A base for learners that are not described by their fields alone, such as those that wrap another."""

    def family(self) -> str:
        return traits_of(self).name

    def identity(self) -> Any:
        return _identity_of_fields(self)

    def label(self) -> str:
        return _label_of_fields(self)

    def settings(self) -> dict[str, Any]:
        return _settings_of_fields(self, "model")


def family(learner: Any) -> str:
    """Returns the name of the classifier inside any wrappers."""
    return learner.family() if isinstance(learner, Named) else traits_of(learner).name


def identity(value: Any) -> Any:
    """Returns JSON that is equal for equal settings.

    One of our learners is known by the settings that differ from their defaults, so a setting added later changes
    nothing. A user's own class is known by all of its settings, and by its code.
    """
    if isinstance(value, Named) or is_dataclass(value):
        described = value.identity() if isinstance(value, Named) else _identity_of_fields(value)
        return described if _is_ours(value) else {"settings": described, "code": code_digest(type(value))}
    if isinstance(value, tuple | list):
        return [identity(element) for element in value]
    if isinstance(value, dict):
        return {str(key): identity(entry) for key, entry in value.items()}
    plain = value is None or isinstance(value, str | int | float) or getattr(value, "ndim", None) == 0
    require(plain, f"A learner is a dataclass of numbers, text and other learners, which {value!r} is not.")
    value = value.item() if hasattr(value, "item") else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _identity_of_fields(part: Any) -> dict[str, Any]:
    if _is_ours(part):
        return {"": traits_of(part).name, **identity(dict(_changed(part)))}
    compared = {field.name: getattr(part, field.name) for field in fields(part) if field.compare}
    return {"": qualified_name(type(part)), **identity(compared)}


def _is_ours(part: Any) -> bool:
    return type(part).__module__.startswith("ecc.")


def cache_key(learner: Any) -> Hashable:
    """Returns a key that only learners that do the same work share.

    It holds the type, which tells apart two classes that close over different arrays.
    """
    kind: type = type(learner)
    return kind, digest(identity(learner))


def revision(value: Any) -> int:
    """Returns a number that rises whenever the revision of the learner or of any of its parts does."""
    if is_dataclass(value):
        return traits_of(value).revision + sum(revision(getattr(value, field.name)) for field in fields(value))
    return sum(map(revision, value)) if isinstance(value, tuple | list) else 0


def label(part: Any) -> str:
    """Returns a name for people, with the settings that were changed. Two identities may share a label."""
    return part.label() if isinstance(part, Named) else _label_of_fields(part)


def _label_of_fields(part: Any) -> str:
    traits = traits_of(part)
    changed = dict(_changed(part))

    def comes_last(field: Field[Any]) -> bool:
        return field.kw_only is True and field.name not in traits.headline

    words = [traits.name]
    for field in sorted(fields(part), key=comes_last):
        value = getattr(part, field.name)
        if is_dataclass(value):
            words.append(label(value))
        elif field.name in changed or field.name in traits.headline:
            words.append(field.name if value is True else f"{field.name}={text(value)}")
    return " ".join(words)


def text(value: Any) -> str:
    """Spells a value as the command line does."""
    if isinstance(value, tuple | list):
        return f"[{','.join(map(text, value))}]"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, float) and value >= MANY_DIGITS:
        return np.format_float_scientific(value, trim="-")
    return label(value) if is_dataclass(value) else str(identity(value))


def settings(part: Any, group: str = "model") -> dict[str, Any]:
    """Returns every plain setting under its config key, such as {"model": "svc", "kernel.degree": 3}."""
    return part.settings() if isinstance(part, Named) else _settings_of_fields(part, group)


def _settings_of_fields(part: Any, group: str) -> dict[str, Any]:
    flat = {group: traits_of(part).name}
    for field in fields(part):
        value = getattr(part, field.name)
        if field.name == "kernel" and is_dataclass(value):
            flat |= settings(value, "kernel")
        elif field.compare and not any(map(is_dataclass, value if isinstance(value, tuple | list) else [value])):
            flat[f"{group}.{field.name}"] = identity(value)
    return flat


def _changed(part: Any) -> Iterator[tuple[str, Any]]:
    for field in fields(part):
        value = getattr(part, field.name)
        if field.compare and not _is_default(field, value):
            yield field.name, value


def _is_default(field: Field[Any], value: Any) -> bool:
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return default is not MISSING and identity(default) == identity(value)
