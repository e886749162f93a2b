"""Messages between processes that share only a file system, which may be NFS.

By default an NFS client remembers for up to a minute which names a folder has, which it lacks, and each file's size.
Only opening a file always asks the server (nfs(5), "Close-to-open cache consistency"). So each file here is made before
anybody looks for it, keeps its name, and is opened anew for each message and each look.
"""

import hashlib
import json
import pickle
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ecc.io.files import write_bytes, writing

HEADER = struct.Struct("<Q16s")  # the message's length and checksum
RESERVED = 8192  # bytes that a mailbox has from the start, so that a short message gets through on a full disk


class Mailbox:
    """A file that holds the latest message of one sender."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_header = b""

    def create(self) -> None:
        write_bytes(self.path, bytes(RESERVED))

    def send(self, message: Any) -> None:
        content = pickle.dumps(message)
        with writing(self.path), self.path.open("r+b") as file:
            file.write(_header(content) + content)

    def receive(self) -> Any:
        """Returns the message, or None if it is the one received last or is not all there yet."""
        with self.path.open("rb") as file:
            header = file.read(HEADER.size)
            if header == self._last_header:
                return None
            content = file.read()[: HEADER.unpack(header)[0]]
        if _header(content) != header:
            return None
        self._last_header = header
        return pickle.loads(content)


def _header(content: bytes) -> bytes:
    return HEADER.pack(len(content), hashlib.blake2b(content, digest_size=16).digest())


class Journal:
    """A file to which one sender appends entries, for news of which none may be missed. Entries are JSON values."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._bytes_read = 0

    def create(self) -> None:
        write_bytes(self.path, b"")

    def append(self, entry: Any) -> None:
        with writing(self.path), self.path.open("ab") as file:
            file.write(json.dumps(entry).encode() + b"\n")

    def new_entries(self) -> Iterator[Any]:
        """Yields the entries that are whole and have not been read before."""
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            *lines, _unfinished = file.read().split(b"\n")
        for line in lines:
            self._bytes_read += len(line) + 1
            yield json.loads(line)
