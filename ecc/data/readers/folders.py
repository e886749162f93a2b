"""The files in a folder or a zip archive of recordings."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np

from ecc.data.readers.cells import clean
from ecc.errors import EccError, require

File = Path | zipfile.Path


@contextmanager
def opened_folder(root: Path) -> Iterator[dict[PurePosixPath, File]]:
    """Each file by its path within `root`, in order of name, without hidden ones."""
    if root.is_dir():
        yield _visible({file.relative_to(root).as_posix(): file for file in root.rglob("*") if file.is_file()})
        return
    require(root.exists(), f"{root} does not exist.")
    require(zipfile.is_zipfile(root), f"{root} is neither a folder nor a whole zip archive.")
    with zipfile.ZipFile(root) as archive:
        top = zipfile.Path(archive)
        yield _visible({name: top / name for name in archive.namelist() if not name.endswith("/")})


def _visible(files: dict[str, File]) -> dict[PurePosixPath, File]:
    paths = {PurePosixPath(clean(name.replace("\\", "/"))): file for name, file in files.items()}
    hidden = (".", "__MACOSX", "~$")
    return {path: paths[path] for path in sorted(paths) if not any(part.startswith(hidden) for part in path.parts)}


def groups_by_name(paths: Sequence[PurePosixPath], pattern: str) -> np.ndarray:
    """For each file, the first group that `pattern` finds in its name or, failing that, in its path."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise EccError(f"data.group={pattern} is not a regular expression: {error}.") from None
    names = []
    for path in paths:
        if not (found := compiled.search(path.name) or compiled.search(str(path))):
            example = "such as '_([a-z]+)_' for the speaker in 7_ann_12.wav"
            raise EccError(f"data.group={pattern} does not match {path}. Give a regular expression, {example}.")
        names.append(found[min(compiled.groups, 1)] or "")
    return np.array(names)
