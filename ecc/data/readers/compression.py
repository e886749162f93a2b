"""Opening a file that may be compressed. Its first bytes decide, since browsers decompress files but keep the name."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import Any

import filetype

from ecc.errors import listing, require

READ_ERRORS = (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)
SUFFIXES = (".gz", ".bz2", ".xz", ".zip")


def open_decompressed(path: Path) -> Any:
    """A binary file. A workbook or an npz file, though it is a zip archive, is left as it is."""
    kind = getattr(filetype.archive_match(path), "extension", "")
    require(kind != "zst", f"{path} is compressed with zstd. Unpack it, or use gzip, bzip2, xz or zip.")
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open, "zip": _only_member}
    return openers.get(kind, open)(path, "rb")


def _only_member(path: Path, mode: str) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if "[Content_Types].xml" in names or all(name.endswith(".npy") for name in names):
            return path.open(mode)
        require(len(names) == 1, f"{path} holds {listing(names)}. Unpack it and name the one to read.")
        return archive.open(names[0])
