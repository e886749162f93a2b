"""Which run `run=` means: a folder, a decision, a model's id, or by default the choice of the latest verdict."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ecc.errors import EccError, require
from ecc.io.files import as_path, cache_folder, read_json, to_json, write_text
from ecc.runs import record
from ecc.runs.record import Run

DEFAULT_STORE = "outputs/runs"
VERDICT = ".verdict.json"  # in a data set's folder: what its latest verdict chose
MODEL_ID = re.compile(r"m[0-9a-f]{11}")


def note_verdict(judged: Run, choice: Run | None) -> None:
    """Records what a verdict chose, if anything. `judged` is any of the runs that it was about."""
    folder = record.beside(judged)
    verdict = {
        "date": datetime.now(UTC).isoformat(),
        "data": judged.result["data"].get("name"),
        "run": None if choice is None else os.path.relpath(choice.folder, folder),
    }
    with suppress(OSError):  # a store may be read-only
        if record.store_folder(judged):
            write_text(folder / VERDICT, to_json(verdict))
    with suppress(OSError):
        write_text(_note_of_this_folder(), to_json(verdict | {"folder": str(folder)}))


def _note_of_this_folder() -> Path:
    """Names the file that points to the latest verdict given in this folder, whatever its store."""
    return cache_folder() / "verdicts" / f"{hashlib.sha256(os.fsencode(Path.cwd())).hexdigest()[:16]}.json"


def find_run(run: Any, store: str | Path | None = None) -> Run:
    """Opens the run that is meant. `store` says where to look for the latest verdict or an id."""
    if run is None:
        return _latest_choice(store)
    if isinstance(run, Run):
        opened = record.open_run(run.folder)
        return replace(opened, result=opened.result | {"judged": run.result.get("judged")})
    if isinstance(run, str) and MODEL_ID.fullmatch(run) and not as_path(run).exists():
        return _with_id(run, store)
    if isinstance(run, str | os.PathLike):
        return record.open_run(run)
    require(hasattr(run, "run"), f"A run is a Run, its folder, a model's id or a decision, not a {type(run).__name__}.")
    require(run.run is not None, "This decision has no choice, since no model fits its limits.")
    return find_run(run.run)


def naming(asked: Any, run: Run) -> list[str]:
    """Says which run was taken, where the user did not name its folder."""
    if asked is None:
        data = run.result["data"]["name"]
        return [f"Using the choice of the latest verdict, on {data}: {run.label}, in {run.folder}"]
    return [f"{asked} is {run.label}, in {run.folder}"] if asked == run.id else []


def _verdicts(store: str | Path | None) -> list[dict[str, Any]]:
    """Gives the latest verdict on each data set, each with the `folder` that its `run` is relative to."""
    root = as_path(store or DEFAULT_STORE)
    paths = [root / VERDICT, *root.glob(f"*/{VERDICT}"), *([] if store else [_note_of_this_folder()])]
    verdicts = []
    for path in paths:
        with suppress(OSError, ValueError):
            verdicts.append({"folder": str(path.parent)} | read_json(path))
    return verdicts


def _latest_choice(store: str | Path | None) -> Run:
    verdicts = _verdicts(store)
    require(
        verdicts,
        f"There is no verdict in {as_path(store or DEFAULT_STORE)} to take the model from. "
        "Run ecc search or ecc evaluate first, or name a folder with run=.",
    )
    latest = max(verdicts, key=lambda verdict: verdict["date"])
    require(
        latest["run"],
        f"The latest verdict, on {latest['data']}, chose nothing, since no model fits its limits. "
        "Evaluate with other limits, or name a folder with run=.",
    )
    return record.open_run(Path(latest["folder"], latest["run"]))


def _with_id(wanted: str, store: str | Path | None) -> Run:
    root = as_path(store or DEFAULT_STORE)
    folders = [root, *root.glob("[!.]*/"), *(Path(verdict["folder"]) for verdict in _verdicts(store))]
    for folder in dict.fromkeys([*folders, cache_folder()]):
        for path in [*folder.glob(f"{record.JUDGED}/[!.]*/"), *folder.glob("[!.]*/")]:
            if _id_of(path) == wanted:
                return record.open_run(path)
    raise EccError(f"No model in {root} has the id {wanted}. Say where its runs are with store=.")


def _id_of(folder: Path) -> str | None:
    try:
        return Run(folder, read_json(folder / record.RESULT)).id
    except (OSError, ValueError, KeyError, TypeError):  # it is no run, or a damaged one
        return None
