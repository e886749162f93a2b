"""Settings as the words of a command, which a shell and then `ecc` read back as they were."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

NULL = object()  # a setting that must be written as null, where None leaves it out


def words(settings: Mapping[str, Any]) -> str:
    """Returns a word for each setting that is not None."""
    return " ".join(as_override(key, value) for key, value in settings.items() if value is not None)


def as_override(key: str, value: Any) -> str:
    """Returns `key=value` as one shell word."""
    text = _text(value)
    if isinstance(value, str) and (value == "null" or value.startswith(("'", '"'))):
        text = f"'{value}'"
    return shlex.quote(f"{key}={text}")


def quoted_name(name: Any) -> str:
    """Returns a name in double quotes, as JSON and YAML read it. What a terminal would act on is escaped."""
    text = json.dumps(str(name), ensure_ascii=False)
    return "".join(
        letter if letter.isprintable() or ord(letter) > 0xFFFF else f"\\u{ord(letter):04x}" for letter in text
    )


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_element_text, value)) + "]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{name}:{_element_text(entry)}" for name, entry in value.items()) + "}"
    if value is None or value is NULL:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _element_text(value: Any) -> str:
    """Spells a value within a list, where a name is quoted as in a CSV file."""
    if isinstance(value, str) and not value.replace("_", "").replace(".", "").isalnum():
        return '"' + value.replace('"', '""') + '"'
    return _text(value)
