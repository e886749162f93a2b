"""Opening a file whether or not it is compressed, going by its first bytes and not its name."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from ecc.errors import EccError, listing, require

DAMAGE = (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)
SUFFIXES = (".gz", ".bz2", ".xz", ".zip", ".zst")


def open_packed(path: Path) -> BinaryIO:
    """The unpacked bytes. A workbook or an npz file, though it is a zip archive, is left as it is."""
    with path.open("rb") as file:
        magic = file.read(10)
    opened: Any
    if magic.startswith(b"\x1f\x8b"):
        opened = gzip.open(path)  # noqa: SIM115
    elif magic.startswith(b"BZh") and magic[4:] == b"1AY&SY":
        opened = bz2.open(path)  # noqa: SIM115
    elif magic.startswith(b"\xfd7zXZ"):
        opened = lzma.open(path)  # noqa: SIM115
    elif magic.startswith(b"\x28\xb5\x2f\xfd"):
        raise EccError(f"{path} is compressed with zstd. Unpack it, or use gzip, bzip2, xz or zip.")
    elif magic.startswith(b"PK\x03\x04"):
        opened = _member(path)
    else:
        opened = path.open("rb")
    return opened


def _member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if "[Content_Types].xml" in names or all(name.endswith(".npy") for name in names):
            return path.open("rb")
        require(len(names) == 1, f"{path} holds {listing(names)}. Unpack it and name the one to read.")
        return archive.open(names[0])


def bare_name(path: Path) -> Path:
    """The file's name without its compression suffix."""
    return Path(path.stem if path.suffix.lower() in SUFFIXES else path.name)
