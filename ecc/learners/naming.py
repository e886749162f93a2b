"""A learner's identity, revision, label and command-line settings, all derived from its dataclass fields."""

from collections.abc import Hashable, Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

from ecc.convert.fingerprint.code import code_digest, qualified_name
from ecc.data.core import digest
from ecc.errors import require
from ecc.learners.traits import traits_of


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
    """The name of the classifier inside any wrappers."""
    return learner.family() if isinstance(learner, Named) else traits_of(learner).name


def identity(value: Any) -> Any:
    """JSON that is equal for equal settings. Defaults are left out, so a setting added later changes nothing.

    A user's own class is known by its code too. Ours declare a revision instead.
    """
    if isinstance(value, Named) or is_dataclass(value):
        own = value.identity() if isinstance(value, Named) else _identity_of_fields(value)
        return (
            own if _is_ours(value) else {"settings": own, "code": code_digest(type(value)), "raw": traits_of(value).raw}
        )
    if isinstance(value, tuple | list):
        return [identity(item) for item in value]
    if isinstance(value, dict):
        return {str(key): identity(item) for key, item in value.items()}
    plain = value is None or isinstance(value, str | int | float) or getattr(value, "ndim", None) == 0
    require(plain, f"A learner is a dataclass of numbers, text and other learners, which {value!r} is not.")
    value = value.item() if hasattr(value, "item") else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _identity_of_fields(part: Any) -> dict[str, Any]:
    name = traits_of(part).name if _is_ours(part) else qualified_name(type(part))
    return {"": name, **{key: identity(setting) for key, setting in _changed(part)}}


def _is_ours(part: Any) -> bool:
    return type(part).__module__.startswith("ecc.")


def cache_key(learner: Any) -> Hashable:
    """Equal only for learners that do the same work. Its type tells apart two that close over different arrays."""
    kind: type = type(learner)
    return kind, digest(identity(learner))


def revision(value: Any) -> int:
    """Rises whenever the revision of the learner or of any of its parts does."""
    if is_dataclass(value):
        return traits_of(value).revision + sum(revision(getattr(value, f.name)) for f in fields(value))
    return sum(map(revision, value)) if isinstance(value, tuple | list) else 0


def label(part: Any) -> str:
    """For people: the name and the settings that were changed. Two identities may share a label."""
    return part.label() if isinstance(part, Named) else _label_of_fields(part)


def _label_of_fields(part: Any) -> str:
    traits, changed = traits_of(part), dict(_changed(part))
    words = [traits.name]
    for field in sorted(fields(part), key=lambda field: field.name not in traits.headline and field.kw_only is True):
        value = getattr(part, field.name)
        if is_dataclass(value):
            words.append(label(value))
        elif field.name in changed or field.name in traits.headline:
            words.append(field.name if value is True else f"{field.name}={text(value)}")
    return " ".join(words)


def text(value: Any) -> str:
    """A value as the command line spells it."""
    if isinstance(value, tuple | list):
        return f"[{','.join(map(text, value))}]"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    return label(value) if is_dataclass(value) else str(identity(value))


def settings(part: Any, group: str = "model") -> dict[str, Any]:
    """Every plain setting under its config key, such as {"model": "svc", "kernel.degree": 3}."""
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
