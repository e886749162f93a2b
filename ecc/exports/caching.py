"""What a stored measurement of a run's C depends on."""

import hashlib
from functools import cache
from pathlib import Path

from ecc.runs import record
from ecc.runs.record import Run


def code_digest(setting: str) -> str:
    """Changes with `setting`, and with the code that writes C or measures it."""
    return hashlib.sha256(setting.encode() + _code()).hexdigest()[:16]


@cache
def _code() -> bytes:
    here = Path(__file__).parent
    paths = sorted(path for folder in (here, here.with_name("targets")) for path in folder.rglob("*"))
    code = b"".join(path.read_bytes() for path in paths if path.suffix in (".py", ".c", ".h", ".ld"))
    return hashlib.sha256(code).digest()


def model_key(run: Run) -> str:
    return f"{run.result['data']['rows']} {run.result['files'][record.MODEL]}"
