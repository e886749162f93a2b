"""One run from start to finish: fit, score, count, store."""

import sys
from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save

from ecc.data.core import Data, Schema, Split
from ecc.data.ranges import training_ranges
from ecc.data.tables.prices import ColumnPrices
from ecc.errors import NotApplicable, warn
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.learners import Learner, naming
from ecc.learners.base import Member
from ecc.learners.shared import SharedWork
from ecc.learners.traits import traits_of
from ecc.learners.users.wrapping import as_learner
from ecc.runs import record
from ecc.runs.counting import costs, settled
from ecc.runs.fitting import REFIT, Doing, Trainer, within
from ecc.runs.record import Part, Run
from ecc.runs.store import PlannedRun
from ecc.runs.validation import validated
from ecc.scores.calibration import Calibration, fit_gain, log_loss
from ecc.stages import Stage, saving
from ecc.stages.foreign import foreign_part
from ecc.stages.hardware import full_precision, pick_device
from ecc.stages.integer.ends import score_unit
from ecc.stages.signal.sharing import processes_signal

NO_FRONT_END = (
    "This model takes each raw reading for a feature of its own, which seldom works on a signal. "
    "Add features=statistics or features=mfcc, or try experiment=signals or ecc search."
)


def run(
    learner: Any,
    data: Data,
    *,
    seed: int = 0,
    store: str | Path = "outputs/runs",
    device: str | torch.device = "auto",
    force: bool = False,
) -> Run:
    """Trains, measures and stores a learner, a torch module or a scikit-learn estimator. A finished run is reused."""
    planned = PlannedRun.of(as_path(store), as_learner(learner), data, seed)
    planned.note_use()
    if not force and (finished := planned.finished()):
        if "warning" in finished.result["facts"]:
            warn(finished.result["facts"]["warning"])
        return finished
    progress = Progress(sys.stderr)
    with progress.counting(1):
        return train(planned, pick_device(device), SharedWork(), partial(progress.update, planned.label), force)


def train(
    planned: PlannedRun,
    device: torch.device,
    shared: SharedWork,
    doing: Doing,
    force: bool = False,
    command: str | None = None,
) -> Run:
    data, trainer = planned.data, Trainer(planned.data, planned.seed, device, shared, doing)
    held = data.val if data.folds is None else data.train
    with full_precision():
        fitted = trainer.fit(planned.learner, partial(stored_member, planned, trainer), held.y)
        model, facts, classes = fitted.model, fitted.context.facts, len(trainer.present)
        if data.schema.signal and not (foreign_part(model) or processes_signal(model)):
            fitted.context.warn(NO_FRONT_END)
        doing("scoring")
        seen, test = trainer.score(fitted, trainer.split, tallied=False), trainer.score(fitted, data.test)
        checked, original = validated(planned, trainer, fitted, held), _original(planned, trainer)
        val = checked and checked.measured
        seen_val = val.scores if val and original else seen.scores if data.folds is not None else None
        if val and original:  # this model has seen those rows
            val = replace(val, scores=original.scored("val").scores)
        counted = costs(model, classes, trainer.train.x[:1], val or test, test, facts)
        facts["settled"] = settled(model, trainer.put(data.test.x)) if "members" in facts else None

    arrays = _arrays("test", data.test, test.scores, test.flops, classes)
    # With no validation rows, probabilities can only be fitted on the training rows.
    scores, y = (val.scores, held.y) if val else (seen.scores, trainer.split.y)
    gain = fit_gain(scores, y)
    if checked:
        arrays |= _arrays("val", held, scores, checked.flops, classes)
        arrays |= {} if checked.read is None else {"val.read": checked.read}
        arrays |= {"val.seen": seen_val} if seen_val is not None and len(seen_val) == len(held) else {}
        if checked.flops is not None and counted["flops"] is not None and data.folds is not None:
            counted["flops"] = float(checked.flops.mean()) + classes
    files, foreign = {record.SCORES: save(arrays)}, foreign_part(model)
    schema = _with_blanks(data.schema, facts.get("takes_blanks", ()))
    if foreign is None:
        files[record.MODEL] = saving.to_bytes(model)
    result = {
        "format": record.FORMAT,
        "model": naming.family(planned.learner),
        "label": planned.label,
        "seed": planned.seed,
        "point": planned.point,
        "revision": planned.revision,
        "n_train": len(trainer.split),
        "n_val": len(held),
        "n_test": len(data.test),
        "error_train": _error(seen.scores, trainer.split),
        "error_val": val and _error(val.scores, held),
        "error_test": _error(test.scores, data.test),
        "loss_val": val and log_loss(scores, y, gain),
        **counted,
        **_input_costs(data, arrays.get("val.read"), trainer.read(fitted, data.test)),
        "refit_of": original and original.folder.name,
        "support_vectors": facts.pop("support_vectors", None),
        "fit_seconds": round(fitted.seconds, 4),
        "device": str(device),
        "threads": torch.get_num_threads(),
        "command": command,
        "settings": naming.settings(planned.learner) | {f"data.{key}": value for key, value in data.variant.items()},
        "learner": naming.identity(planned.learner),
        "foreign": foreign and foreign.reason,
        "gain": gain,
        "score_unit": score_unit(model),
        "cross_fitted": fitted.context.cross_fitted is not None or bool(fitted.borrowed_cross_fits),
        "calibration": asdict(Calibration.fit(scores, y))
        | {"counts": np.bincount(y, minlength=len(data.classes)).tolist()},
        "data": _description(data, schema, trainer) | {"rows": planned.keep_rows()},
        "facts": {key: value for key, value in facts.items() if value is not None and "flops_paper" not in key},
    }
    return planned.write(result, files, force)


def _original(planned: PlannedRun, trainer: Trainer) -> Run | None:
    """For a refit, the run of the same learner that did not train on the validation rows."""
    variant = dict(planned.data.variant)
    if not variant.pop(REFIT, False):
        return None
    before = PlannedRun.of(planned.store, planned.learner, replace(planned.data, variant=variant), planned.seed)
    return before.finished() or train(before, trainer.device, trainer.shared, within(trainer.doing, before.label))


def _input_costs(data: Data, val: np.ndarray | None, test: np.ndarray | None) -> dict[str, float | None]:
    """The mean price of the columns that are read."""
    if not (prices := ColumnPrices.of(data.schema.columns)) or test is None:
        return dict.fromkeys(record.INPUT_COSTS)
    reads = test if val is None else val, test
    return {key: round(float(prices(read).mean()), 10) for key, read in zip(record.INPUT_COSTS, reads)}


def stored_member(owner: PlannedRun, trainer: Trainer, learner: Learner) -> Member:
    planned = PlannedRun.of(owner.store, learner, owner.data, owner.seed)
    done = planned.finished() or train(planned, trainer.device, trainer.shared, within(trainer.doing, planned.label))
    if done.result["foreign"]:
        raise NotApplicable(f"{done.label} cannot be built on: {done.result['foreign']}")
    classes = len(trainer.present)
    scores, flops = np.zeros((0, classes), dtype=np.float32), np.zeros(0)
    read = None
    if done.n_val:
        val = done.scored("val")
        read = None if val.read is None else torch.tensor(val.read)
        scores = np.ascontiguousarray(val.scores[:, trainer.present])
        flops = (np.full(len(scores), float(done.flops)) if val.flops is None else val.flops) - classes
    facts = {**done.result["facts"], "support_vectors": done.support_vectors}

    def stage() -> Stage:
        return saving.read(done.folder / record.MODEL, saving.defined_stages()).to(trainer.device)

    label, crossed = naming.label(learner), done.result.get("cross_fitted", traits_of(learner).cross_fits)
    spent = done.bytes, done.flops_worst - classes, read
    return Member(label, stage, torch.tensor(scores), torch.tensor(flops), done.result["gain"], facts, crossed, *spent)


def _error(scores: np.ndarray, split: Split) -> float:
    return float((scores.argmax(axis=1) != split.y).mean())


def _arrays(
    part: Part, split: Split, scores: np.ndarray, flops: np.ndarray | None, classes: int
) -> dict[str, np.ndarray]:
    arrays = {"index": split.index, "label": split.y, "scores": scores}
    if split.units is not None:
        arrays["unit"] = split.units.astype(np.int64)
    if flops is not None and len(flops) == len(split) and not np.isnan(flops).any():
        arrays["flops"] = flops + classes
    return {f"{part}.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


def _with_blanks(schema: Schema, taken: Collection[int]) -> Schema:
    """A model that was trained elsewhere may know what to do with blanks in columns that have none here."""
    columns = (replace(column, blanks=True) if i in taken else column for i, column in enumerate(schema.columns))
    return replace(schema, columns=tuple(columns))


def _description(data: Data, schema: Schema, trainer: Trainer) -> dict[str, Any]:
    return {
        "name": data.name,
        "split": data.split,
        "source": data.source,
        "classes": data.classes,
        "class_rows": np.bincount(trainer.split.y, minlength=len(data.classes)).tolist(),
        "features": data.train.x.shape[1],
        "folds": None if data.folds is None else int(data.folds.max()) + 1,
        "schema": schema.to_dict(),
        "ranges": training_ranges(schema, trainer.split.x),
        "separation": asdict(data.separation),
        "warnings": data.warnings,
    }
