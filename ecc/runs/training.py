"""One run from start to finish: fit, score, count, store."""

import sys
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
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
from ecc.runs.counting import Measured, costs, settled
from ecc.runs.fitting import REFIT, Doing, Fitted, Trainer, within
from ecc.runs.on_streams import SMOOTH
from ecc.runs.record import Part, Run
from ecc.runs.store import PlannedRun
from ecc.runs.stream_scores import StreamScores, score_streams, signal_of
from ecc.runs.validation import Validated, validated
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
    """Fits a planned run, scores and counts it, and stores it."""
    data = planned.data
    _check_applies(planned)
    trainer = Trainer(data, planned.seed, device, shared, doing)
    with full_precision():
        fitted = trainer.fit(planned.learner, partial(stored_member, planned, trainer), _choosing_rows(data).y)
        is_given = foreign_part(fitted.model) or naming.family(planned.learner) == "file"
        if data.schema.signal and not (is_given or processes_signal(fitted.model)):
            fitted.context.warn(NO_FRONT_END)
        doing("scoring")
        scoring = _scored(planned, trainer, fitted)
        counted = _counted(trainer, fitted, scoring)
        test_read = trainer.read(fitted, data.test)
        streams = score_streams(planned, trainer, fitted, scoring.original)
    arrays = _stored_scores(data, scoring, len(trainer.present)) | (streams.arrays() if streams else {})
    files = {record.SCORES: save(arrays)}
    if not foreign_part(fitted.model):
        files[record.MODEL] = saving.to_bytes(fitted.model)
    result = {
        **_identity(planned),
        **_errors(trainer, scoring),
        **counted,
        **_input_costs(data, arrays.get("val.read"), test_read),
        **_provenance(planned, fitted, device, command),
        "refit_of": scoring.original and scoring.original.folder.name,
        "data": _description(planned, trainer, fitted, streams),
        **_facts(fitted),
    }
    result |= streams.result(data, result["gain"]) if streams else {"stream": None}
    return planned.write(result, files, force)


def _check_applies(planned: PlannedRun) -> None:
    data = planned.data
    if data.schema.background is not None and data.variant.get(REFIT):
        raise NotApplicable("A detector cannot be refitted: its threshold rests on streams that it has not trained on.")
    if data.schema.normal is not None and data.variant.get(REFIT):
        raise NotApplicable("A one-class model cannot be refitted: its threshold rests on rows that it has not seen.")
    if data.variant.get(SMOOTH) and not data.streams:
        raise NotApplicable(f"smooth={data.variant[SMOOTH]} needs whole recordings, such as a labelled log.")


def _choosing_rows(data: Data) -> Split:
    return data.val if data.folds is None else data.train


@dataclass(frozen=True)
class _Scoring:
    """A model's scores on each part of the data."""

    trained_on: Split
    train: Measured
    test: Measured
    val: Validated | None  # scores that the model can fairly be chosen by
    seen_val: np.ndarray | None  # its own scores on those rows, if it was trained on them
    original: Run | None  # for a refit, the run whose validation scores stand in for its own


def _scored(planned: PlannedRun, trainer: Trainer, fitted: Fitted) -> _Scoring:
    data = planned.data
    trained_on = trainer.rows_of(fitted)
    on_training_rows = trainer.score(fitted, trained_on, tallied=False)
    test = trainer.score(fitted, data.test)
    val = validated(planned, trainer, fitted, _choosing_rows(data))
    original = _original(planned, trainer)
    seen_val = None if data.folds is None else on_training_rows.scores
    if val and original:
        seen_val = val.measured.scores
        val = replace(val, measured=replace(val.measured, scores=original.scored("val").scores))
    return _Scoring(trained_on, on_training_rows, test, val, seen_val, original)


def _counted(trainer: Trainer, fitted: Fitted, scoring: _Scoring) -> dict[str, Any]:
    """Counts the model's costs. Under folds, a mean cost is that of the rows that each fold had not seen."""
    data = trainer.data
    facts = fitted.context.facts
    classes = len(trainer.present)
    choosing = scoring.val.measured if scoring.val else scoring.test
    counted = costs(fitted.model, classes, trainer.train.x[:1], choosing, scoring.test, facts)
    facts["settled"] = settled(fitted.model, trainer.put(data.test.x)) if "members" in facts else None
    if data.folds is not None and scoring.val and scoring.val.flops is not None and counted["flops"] is not None:
        counted["flops"] = float(scoring.val.flops.mean()) + classes
    return counted


def _stored_scores(data: Data, scoring: _Scoring, classes: int) -> dict[str, np.ndarray]:
    arrays = _arrays("test", data.test, scoring.test.scores, scoring.test.flops, classes)
    if scoring.val is None:
        return arrays
    rows = _choosing_rows(data)
    arrays |= _arrays("val", rows, scoring.val.measured.scores, scoring.val.flops, classes)
    if scoring.val.read is not None:
        arrays["val.read"] = scoring.val.read
    if scoring.seen_val is not None and len(scoring.seen_val) == len(rows):
        arrays["val.seen"] = scoring.seen_val
    return arrays


def _identity(planned: PlannedRun) -> dict[str, Any]:
    return {
        "format": record.FORMAT,
        "model": naming.family(planned.learner),
        "label": planned.label,
        "seed": planned.seed,
        "point": planned.point,
        "revision": planned.revision,
    }


def _errors(trainer: Trainer, scoring: _Scoring) -> dict[str, Any]:
    """Gives the errors and the calibration. With no validation rows, that can only be fitted on the training rows."""
    data = trainer.data
    held = _choosing_rows(data)
    scores = scoring.val.measured.scores if scoring.val else scoring.train.scores
    y = held.y if scoring.val else scoring.trained_on.y
    gain = fit_gain(scores, y)
    counts = np.bincount(y, minlength=len(data.classes)).tolist()
    return {
        "n_train": len(scoring.trained_on),
        "n_val": len(held),
        "n_test": len(data.test),
        "error_train": _error(scoring.train.scores, scoring.trained_on),
        "error_val": _error(scores, held) if scoring.val else None,
        "error_test": _error(scoring.test.scores, data.test),
        "loss_val": log_loss(scores, y, gain) if scoring.val else None,
        "gain": gain,
        "calibration": asdict(Calibration.fit(scores, y)) | {"counts": counts},
    }


def _provenance(planned: PlannedRun, fitted: Fitted, device: torch.device, command: str | None) -> dict[str, Any]:
    variant = {f"data.{key}": value for key, value in planned.data.variant.items()}
    return {
        "fit_seconds": round(fitted.seconds, 4),
        "descent_seconds": round(fitted.context.descent_seconds, 4),
        "device": str(device),
        "threads": torch.get_num_threads(),
        "command": command,
        "settings": naming.settings(planned.learner) | variant,
        "learner": naming.identity(planned.learner),
    }


def _facts(fitted: Fitted) -> dict[str, Any]:
    """Gives what is known of the model besides its errors and costs."""
    facts = dict(fitted.context.facts)
    foreign = foreign_part(fitted.model)
    return {
        "support_vectors": facts.pop("support_vectors", None),
        "foreign": foreign and foreign.reason,
        "score_unit": score_unit(fitted.model),
        "cross_fitted": fitted.context.cross_fitted is not None or bool(fitted.borrowed_cross_fits),
        "facts": {key: value for key, value in facts.items() if value is not None and "flops_paper" not in key},
    }


def _original(planned: PlannedRun, trainer: Trainer) -> Run | None:
    """Gives a refit's original: the run of the same learner that did not train on the validation rows."""
    variant = dict(planned.data.variant)
    if not variant.pop(REFIT, False):
        return None
    before = PlannedRun.of(planned.store, planned.learner, replace(planned.data, variant=variant), planned.seed)
    return before.finished() or train(before, trainer.device, trainer.shared, within(trainer.doing, before.label))


def _input_costs(data: Data, val: np.ndarray | None, test: np.ndarray | None) -> dict[str, float | None]:
    """Gives the mean price of the columns that are read."""
    if not (prices := ColumnPrices.of(data.schema.columns)) or test is None:
        return dict.fromkeys(record.INPUT_COSTS)
    reads = test if val is None else val, test
    return {key: round(float(prices(read).mean()), 10) for key, read in zip(record.INPUT_COSTS, reads)}


def stored_member(owner: PlannedRun, trainer: Trainer, learner: Learner) -> Member:
    """Gives the run of a learner that another builds on, and trains it if the store lacks it."""
    planned = PlannedRun.of(owner.store, learner, owner.data, owner.seed)
    member = planned.finished() or train(planned, trainer.device, trainer.shared, within(trainer.doing, planned.label))
    if member.result["foreign"]:
        raise NotApplicable(f"{member.label} cannot be built on: {member.result['foreign']}")
    classes = len(trainer.present)
    scores = np.zeros((0, classes), dtype=np.float32)
    flops = np.zeros(0)
    read = None
    if member.n_val:
        val = member.scored("val")
        read = None if val.read is None else torch.tensor(val.read)
        scores = np.ascontiguousarray(val.scores[:, trainer.present])
        flops = (np.full(len(scores), float(member.flops)) if val.flops is None else val.flops) - classes

    def stage() -> Stage:
        return saving.read(member.folder / record.MODEL, saving.defined_stages()).to(trainer.device)

    return Member(
        naming.label(learner),
        stage,
        torch.tensor(scores),
        torch.tensor(flops),
        member.result["gain"],
        {**member.result["facts"], "support_vectors": member.support_vectors},
        member.result.get("cross_fitted", traits_of(learner).cross_fits),
        member.bytes,
        member.flops_worst - classes,
        read,
    )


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
    """Marks the columns whose blanks a model that was trained elsewhere takes, though they have none here."""
    columns = (replace(column, blanks=True) if i in taken else column for i, column in enumerate(schema.columns))
    return replace(schema, columns=tuple(columns))


def _description(planned: PlannedRun, trainer: Trainer, fitted: Fitted, streams: StreamScores | None) -> dict[str, Any]:
    data = planned.data
    schema = _with_blanks(data.schema, fitted.context.facts.get("takes_blanks", ()))
    if schema.signal and (streams or "hop" in fitted.context.facts):
        schema = replace(schema, signal=signal_of(schema.signal, fitted))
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
        "made_up_anomalies": data.made_up_anomalies,
        "rows": planned.keep_rows(),
    }
