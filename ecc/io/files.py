"""Where files go, and writing them so that they are whole or absent."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from platformdirs import user_cache_path

from ecc.errors import NO_ROOM, DiskFull, EccError, require


def as_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def cache_folder() -> Path:
    return as_path(os.environ.get("ECC_CACHE") or user_cache_path("ecc"))


def temporary_name(path: Path) -> Path:
    """Returns a hidden, unused name in the same folder, so that a rename to `path` is atomic."""
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` if the block runs out of room. The system's own error names no file, or only a scratch file."""
    try:
        yield
    except DiskFull:
        raise
    except OSError as error:
        if error.errno in NO_ROOM:
            raise DiskFull(error.errno, error.strerror, str(path)) from None
        raise


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a scratch file that takes the place of `path` only if the block succeeds."""
    scratch = temporary_name(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def to_json(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def yaml_mapping(text: str, source: object) -> dict[Any, Any]:
    """Parses a YAML mapping. Every value stays text, so that a name such as no, 1 or null is kept."""
    try:
        mapping = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise EccError(f"{source} cannot be read: {' '.join(str(error).split())}") from None
    require(isinstance(mapping, dict), f"{source} must map names to values.")
    return mapping
