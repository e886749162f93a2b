"""A user's scikit-learn estimator as a learner."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ecc.convert.checking import Unconvertible, checked
from ecc.convert.columnwise import SCALERS, SELECTORS
from ecc.convert.fingerprint.values import fingerprint
from ecc.convert.frames import Framing, needs_raw_rows
from ecc.convert.from_boosters import WRAPPERS, TrainedBooster, blank_marker, library_of
from ecc.convert.from_frames import frame_stages
from ecc.convert.from_sklearn import TREES, selection, step_stages
from ecc.convert.labels import labels_for, labels_in_settings, respell_class_weights
from ecc.convert.parts import ENCODERS, is_fitted, is_frozen, kind_of, parts_of, steps_of
from ecc.data.core import Schema, digest
from ecc.errors import EccError, require, warn
from ecc.learners import naming
from ecc.learners.base import Context, Rows
from ecc.learners.traits import Traits
from ecc.learners.trees.threads import limit_lightgbm_threads
from ecc.learners.users.pixels import check_pixel_range
from ecc.stages import Chain, Stage
from ecc.stages.foreign import Foreign


@dataclass(frozen=True, repr=False)
class Estimator(naming.Named):
    """A scikit-learn classifier or pipeline. A clone is fitted, with the run's seed wherever it has none.

    With `raw`, it gets a table's own values, before our filling, encoding and scaling. That is the default for one
    that holds a FrozenEstimator, a ColumnTransformer or an encoder of categories.
    """

    traits = Traits(revision=4)
    estimator: Any
    raw: bool | None = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        limit_lightgbm_threads()  # here, since a worker runs LightGBM as soon as it unpickles a fitted booster
        return super().__new__(cls)

    def __post_init__(self) -> None:
        if self.raw is None:
            object.__setattr__(self, "raw", needs_raw_rows(self.estimator))
        if fitted := [type(part).__name__ for part in parts_of(self.estimator) if is_fitted(part)]:
            warn(
                f"This {fitted[-1]} is already fitted, but ecc fits a fresh clone and reports on that. "
                "To measure it as it is, wrap it in sklearn.frozen.FrozenEstimator."
            )

    def family(self) -> str:
        last = self.estimator
        while is_frozen(last) or hasattr(last, "steps"):
            last = last.estimator if is_frozen(last) else last.steps[-1][1]
        return repr(last) if isinstance(last, TrainedBooster) else type(last).__name__

    def identity(self) -> Any:
        return {"": "estimator", "estimator": fingerprint(self.estimator), **self._changed()}

    def label(self) -> str:
        contents = [digest(self.identity())[:6]] if self._holds_frozen() else []
        changed = [f"{key}={naming.text(value)}" for key, value in self._changed().items()]
        return " ".join([*_description(self.estimator).split(), *contents, *changed])

    def settings(self) -> dict[str, Any]:
        return {"model": self.family()}

    def __repr__(self) -> str:
        return f"Estimator({self.label()})"

    def prefers_raw(self, schema: Schema) -> bool:
        """Tells whether it deals with this table's blanks and categories itself, if our encoding lets it."""
        first = steps_of(self.estimator)[0]
        kinds = {column.kind for column in schema.columns}
        blanks = any(column.blanks for column in schema.columns)
        if kind_of(first) in WRAPPERS and "date" not in kinds:
            return getattr(first, "enable_categorical", True) if "category" in kinds else blanks
        return kind_of(first).endswith("Imputer") and kinds == {"number"} and blanks

    def ignores_scale(self) -> bool:
        """Tells whether to skip our scaling. It gains trees and scalers nothing, and moves values off thresholds."""
        return kind_of(steps_of(self.estimator)[0]) in (*SCALERS, *TREES) and not self._holds_frozen()

    def fit(self, train: Rows, context: Context) -> Stage:
        x = train.x.cpu().numpy()
        y = train.y.cpu().numpy()
        framing = Framing.of(self.estimator, context.schema, x[:1]) if self.raw else Framing()
        for message in framing.warnings(self.estimator, x):
            context.warn(message)
        classes = context.classes or tuple(map(str, range(train.classes)))
        hint = "" if self.raw else "If it needs the table's own columns as a frame, use Estimator(model, raw=True)."
        with _explained(f"{self.family()} could not be fitted", hint if context.schema.columns else ""):
            fitted = _Fitted(*self._fit_clone(framing(x), y, classes, context.seed), framing, self.family())
        if self._holds_frozen():
            check_pixel_range(self.family(), fitted.answers, train, context)
        if self._holds_frozen() and context.schema.columns and (places := fitted.also_blank(train.x[:1])):
            # It has its own way with blanks, which our medians must not override in later rows.
            with suppress(Unconvertible):
                stages = replace(fitted, framing=framing.with_blanks(places)).converted(context.schema, train, x)
                context.note(takes_blanks=places)
                return stages
        try:
            return fitted.converted(context.schema, train, x)
        except Unconvertible as error:
            return Foreign(fitted.scores, f"{self.family()} {error}, so only its scores are stored.", None, None)

    def _fit_clone(self, x: Any, y: np.ndarray, classes: tuple[str, ...], seed: int) -> tuple[Any, np.ndarray]:
        """Fits a clone, and returns it with its label for each class."""
        if isinstance(last := steps_of(self.estimator)[-1], TrainedBooster):
            scores = max(np.size(last.decision_function(x[:1])), 2)
            require(scores == len(classes), f"The booster knows {scores} classes, and the rows have {len(classes)}.")
            return self.estimator, np.arange(scores)
        labels = labels_for(self.estimator, classes)
        estimator = _seeded_clone(self.estimator, seed)
        respell_class_weights(estimator, classes, labels)
        try:
            estimator.fit(x, labels[y])
        except (ValueError, TypeError):
            # Some take no labels but 0, 1, 2 and so on. Those are safe to give where nothing refers to a label.
            numbers = np.arange(len(classes))
            if self._holds_frozen() or labels_in_settings(estimator) or labels.tolist() == numbers.tolist():
                raise
            with suppress(ValueError, TypeError):
                return _seeded_clone(self.estimator, seed).fit(x, y), numbers
            raise
        return estimator, labels

    def _holds_frozen(self) -> bool:
        return any(map(is_frozen, parts_of(self.estimator)))

    def _changed(self) -> dict[str, Any]:
        return {} if self.raw == needs_raw_rows(self.estimator) else {"raw": self.raw}


@dataclass(frozen=True)
class _Fitted:
    """A fitted estimator that takes our rows, and answers in the order of our classes."""

    estimator: Any
    labels: np.ndarray  # its label for each of our classes
    framing: Framing
    name: str

    def answers(self, x: Tensor) -> Tensor:
        """Returns the estimator's predictions, one-hot."""
        predicted = self._call("predict", x).reshape(-1, 1)
        chosen = predicted.astype(object) == self.labels.astype(object)
        if not (known := chosen.any(axis=1)).all():
            raise EccError(f"{self.name} predicts {predicted[~known].item(0)!r}, which is not one of the classes.")
        return torch.from_numpy(chosen).to(x)

    def scores(self, x: Tensor) -> Tensor:
        """Returns the estimator's scores where it has them, raised where needed to agree with its `predict`."""
        answers = self.answers(x)
        if hasattr(self.estimator, "predict_proba"):
            values = np.log(self._call("predict_proba", x).clip(min=1e-6))
        elif hasattr(self.estimator, "decision_function"):
            values = self._call("decision_function", x)
            values = np.stack([np.zeros_like(values), values], axis=1) if values.ndim == 1 else values
        else:
            return answers
        if values.shape != answers.shape:
            return answers
        scores = torch.from_numpy(values[:, self._order()]).to(x)
        top = scores.amax(dim=1, keepdim=True)
        above_top = top + 1e-3 * (1 + top.abs())
        overruled = (scores.argmax(dim=1) != answers.argmax(dim=1))[:, None]
        return torch.where(overruled & (answers > 0), above_top, scores)

    def also_blank(self, row: Tensor) -> list[int]:
        """Gives the places of the numbers that are never blank in the data, and in which the estimator takes one."""
        columns = zip(self.framing.places, self.framing.columns)
        places = [place for place, column in columns if column.kind in ("number", "boolean") and not column.blanks]
        if not places or self._takes_blanks(row, places):
            return places
        by_column = any(kind_of(step) == "ColumnTransformer" for step in steps_of(self.estimator))
        return [place for place in places if by_column and self._takes_blanks(row, [place])]

    def _takes_blanks(self, row: Tensor, places: list[int]) -> bool:
        with suppress(EccError), warnings.catch_warnings(action="ignore"):
            self.answers(row.index_fill(1, torch.tensor(places, device=row.device), torch.nan))
            return True
        return False

    def converted(self, schema: Schema, train: Rows, x: np.ndarray) -> Stage:
        """Gives stages that were checked against its answers. `x` are the training rows, on the host."""
        framing = self.framing
        if self._must_be_probed(x.shape[1]):
            blanks = set(framing.blanks)
            columns = [
                replace(column, blanks=i in blanks) for i, column in enumerate(schema.columns or framing.columns)
            ]
            try:
                model, coded = frame_stages(self.estimator, framing, tuple(columns), x)
            except (ValueError, TypeError) as error:
                raise Unconvertible("reads the table in a way that no stage expresses") from error
            coded += [i for i, column in enumerate(columns) if column.kind in ("category", "boolean")]
        else:
            chosen = selection(list(framing.places or range(x.shape[1])), x.shape[1])
            model = Chain([*chosen, step_stages(steps_of(self.estimator), blanks=bool(framing.blanks))])
            coded = []
        stages = Chain([model, *selection(self._order(), len(self.labels))])
        return checked(stages, self.answers, train.x, framing.blanks, coded)

    def _must_be_probed(self, features: int) -> bool:
        """Tells whether its steps have to be asked what they make of each column, which is slow on wide tables."""
        framing = self.framing
        *steps, last = steps_of(self.estimator)
        if not framing.columns:
            return False
        if framing.has_categories or any(kind_of(step) in ("ColumnTransformer", *ENCODERS) for step in steps):
            return True
        if blank_marker(last) is not None:
            return bool(steps) or framing.places != tuple(range(features))
        passes_blanks_on = kind_of(last) in TREES and all(kind_of(step) in (*SCALERS, *SELECTORS) for step in steps)
        return bool(framing.blanks) and not (passes_blanks_on and len(framing.blanks) == len(framing.columns))

    def _order(self) -> list[int]:
        """Returns the place of each of our classes among the estimator's scores."""
        learned = np.asarray(getattr(self.estimator, "classes_", np.sort(self.labels))).tolist()
        return [learned.index(label) for label in self.labels.tolist()]

    def _call(self, method: str, x: Tensor) -> np.ndarray:
        with _explained(f"{self.name} could not predict"):
            return np.asarray(getattr(self.estimator, method)(self.framing(x.cpu().numpy())))


def _description(estimator: Any) -> str:
    """Returns an estimator's text. XGBoost's lists every setting and is cut short, so only the changed are given."""
    *steps, last = steps_of(estimator)
    if library_of(last) != "xgboost" or not hasattr(last, "get_params"):
        return repr(estimator)
    defaults = type(last)().get_params()
    changed = [f"{key}={value!r}" for key, value in last.get_params().items() if repr(value) != repr(defaults.get(key))]
    return " + ".join([*(type(step).__name__ for step in steps), f"{type(last).__name__}({', '.join(changed)})"])


def _seeded_clone(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    fresh = clone(estimator)
    unseeded = [key for key, value in fresh.get_params().items() if key.endswith("random_state") and value is None]
    return fresh.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else fresh


@contextmanager
def _explained(failure: str, hint: str = "") -> Iterator[None]:
    """Turns scikit-learn's complaints about settings or data into errors that name the model."""
    try:
        yield
    except EccError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise EccError(f"{failure}: {str(error).strip()}{cause}\n{hint}".strip()) from error
