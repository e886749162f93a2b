"""Messages between processes that share only a file system, which may be NFS.

By default an NFS client remembers for up to a minute which names a folder has, which it lacks, and each file's size.
Only opening a file always asks the server (nfs(5), "Close-to-open cache consistency"). So a mailbox is made before
anybody looks for it, keeps its name, and is opened anew for each message and each look.
"""

import hashlib
import pickle
import struct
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
        """The message, unless it is the one received last or is not all there yet. Then None."""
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
