"""A learner's identity, revision, label and command-line settings, all derived from its dataclass fields."""

from collections.abc import Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

from ecc.errors import require


def name(part: Any) -> str:
    return getattr(part, "name", type(part).__name__.lower())


def family(learner: Any) -> str:
    """The name of the classifier inside any wrappers."""
    return family(learner.inner) if hasattr(learner, "inner") else name(learner)


def identity(value: Any) -> Any:
    """JSON that is equal for equal settings. Defaults are left out, so a setting added later changes nothing."""
    if hasattr(value, "identity"):
        return value.identity()
    if is_dataclass(value):
        kind = type(value)
        own = name(value) if kind.__module__.startswith("ecc.") else f"{kind.__module__}.{kind.__qualname__}"
        return {"": own, **{key: identity(setting) for key, setting in _changed(value)}}
    if isinstance(value, tuple | list):
        return [identity(item) for item in value]
    if isinstance(value, dict):
        return {str(key): identity(item) for key, item in value.items()}
    plain = value is None or isinstance(value, str | int | float) or hasattr(value, "item")
    require(plain, f"A learner is a dataclass of numbers, text and other learners, which {value!r} is not.")
    value = value.item() if hasattr(value, "item") else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def revision(value: Any) -> int:
    """Rises whenever the revision of the learner or of any of its parts does."""
    if is_dataclass(value):
        return getattr(value, "revision", 1) + sum(revision(getattr(value, f.name)) for f in fields(value))
    return sum(map(revision, value)) if isinstance(value, tuple | list) else 0


def label(part: Any) -> str:
    if hasattr(part, "label"):
        return part.label()
    words, changed = [name(part)], dict(_changed(part))
    for field in sorted(
        fields(part), key=lambda field: field.name not in getattr(part, "headline", ()) and field.kw_only is True
    ):
        value = getattr(part, field.name)
        if is_dataclass(value):
            words.append(label(value))
        elif field.name in changed or field.name in getattr(part, "headline", ()):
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
    if hasattr(part, "settings"):
        return part.settings()
    flat = {group: name(part)}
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
