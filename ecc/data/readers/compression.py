"""Opening a file that may be compressed. Its first bytes decide, since browsers decompress files but keep the name."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import filetype

from ecc.data.readers.folders import File
from ecc.errors import listing, require

READ_ERRORS = (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)
SUFFIXES = (".gz", ".bz2", ".xz", ".zip")


def open_decompressed(path: File) -> Any:
    """Opens a binary file. A workbook or an npz file, though it is a zip archive, is left as it is."""
    with path.open("rb") as file:
        kind = getattr(filetype.archive_match(file.read(512)), "extension", "")
    require(kind != "zst", f"{path} is compressed with zstd. Unpack it, or use gzip, bzip2, xz or zip.")
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    if kind in openers:
        return openers[kind](_openable(path), "rb")
    return _only_member(path) if kind == "zip" else path.open("rb")


def holds_several_files(path: Path) -> bool:
    """Tells a zipped folder from a zipped file, a workbook and an npz file."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return len(names := _members(archive)) > 1 and not _is_one_document(names)
    return False


def _openable(path: File) -> Any:
    return path if isinstance(path, Path) else path.open("rb")


def _members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]


def _is_one_document(names: list[str]) -> bool:
    return "[Content_Types].xml" in names or all(name.endswith(".npy") for name in names)


def _only_member(path: File) -> Any:
    with zipfile.ZipFile(_openable(path)) as archive:
        if _is_one_document(names := _members(archive)):
            return path.open("rb")
        require(len(names) == 1, f"{path} holds {listing(names)}. Unpack it and name the one to read.")
        return archive.open(names[0])


def bare_name(path: Path) -> str:
    """Returns a file's name without its format's and its compression's suffixes: "parts" for parts.csv.gz."""
    return Path(path.stem if path.suffix.lower() in SUFFIXES else path.name).stem
