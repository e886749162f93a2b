"""Fetching a file so that it is checked, and whole or absent."""

import hashlib
import http.client
import sys
import time
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from ecc.errors import EccError
from ecc.io.files import atomic_write

SILENCE = 20.0  # seconds without a byte
DEADLINE = 1800.0  # seconds for a whole file


def download(urls: Sequence[str], md5: str, target: Path, silence: float = SILENCE) -> None:
    """Tries each mirror in turn."""
    causes = []
    for url in urls:
        print(f"Downloading {url}", file=sys.stderr)
        try:
            with atomic_write(target) as scratch:
                _fetch(url, md5, scratch, silence)
            return
        except (OSError, http.client.HTTPException) as error:
            causes.append(f"{url}: {getattr(error, 'reason', error)}")
    raise EccError(
        f"Could not download {target.name} ({'; '.join(causes)}). "
        f"Put a good copy in {target.parent}, or set data.root to a folder that has one."
    )


def _fetch(url: str, md5: str, path: Path, silence: float) -> None:
    checksum, deadline = hashlib.md5(usedforsecurity=False), time.monotonic() + DEADLINE
    with urllib.request.urlopen(url, timeout=silence) as response, path.open("wb") as file:
        while chunk := response.read1(2**16):
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
            checksum.update(chunk)
            file.write(chunk)
    if checksum.hexdigest() != md5:
        raise OSError("the checksum is wrong, so it is cut off or is some other file")
