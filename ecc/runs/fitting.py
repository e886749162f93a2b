"""Fitting a learner to some rows: all of the training rows, or those outside one fold."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ecc.data.core import Data, Split, digest
from ecc.data.splits import draw_per_class, rejoined
from ecc.data.streams import CLASS, Stream, anchored_in
from ecc.data.tables.prices import ColumnPrices
from ecc.learners import Context, Learner, Rows, naming
from ecc.learners.base import Member
from ecc.learners.detection.learner import detecting
from ecc.learners.networks.collecting import collect_network
from ecc.learners.networks.stack import Untrained
from ecc.learners.pipeline import fit_raw
from ecc.learners.shared import SharedWork
from ecc.runs.counting import Measured, measure
from ecc.scores.calibration import ABSENT, fit_gain
from ecc.stages import Chain
from ecc.stages.fold import fold
from ecc.stages.reading import columns_read

REFIT = "refit"  # the variant of a data set whose models train on the validation rows too
Doing = Callable[[str], None]  # is told what a job is doing now


def within(doing: Doing, part: str) -> Doing:
    """Returns a `Doing` that names a part of the job, such as its teacher or one fold."""
    return lambda text: doing(f"{part}: {text}")


@dataclass(frozen=True)
class Fitted:
    model: Chain
    context: Context
    seconds: float
    borrowed_cross_fits: list[Member]  # the runs that it built on, and that were fitted on validation rows


class Trainer:
    """Training rows on a device. Learners see only the classes that those rows have.

    A fold's rows are a copy, so they are made only if they are needed, and no fit keeps them.
    """

    def __init__(
        self,
        data: Data,
        seed: int,
        device: torch.device,
        shared: SharedWork,
        doing: Doing = lambda text: None,
        without_fold: int | None = None,
    ) -> None:
        self.data = data
        self.seed = seed
        self.device = device
        self.shared = shared
        self.doing = doing
        self._in_training = None if without_fold is None else np.asarray(data.folds) != without_fold
        labels = data.train.y if self._in_training is None else data.train.y[self._in_training]
        self.present = np.unique(np.concatenate([data.train.y, data.val.y]) if data.variant.get(REFIT) else labels)
        if data.schema.normal is not None:  # the model answers "anomaly" too, though it has no such training row
            self.present = np.arange(len(data.classes))
        self.places = np.full(len(data.classes), -1)
        self.places[self.present] = np.arange(len(self.present))
        drawn_by = data.variant.get("per_class") and seed
        self.key = digest(data.split, naming.identity(data.variant), drawn_by, without_fold, str(device))
        if without_fold is None:
            _ = self.train, self.val

    @cached_property
    def split(self) -> Split:
        data = self.data
        if data.variant.get(REFIT):
            rows = rejoined(data)
        else:
            rows = data.train if self._in_training is None else data.train[self._in_training]
        return draw_per_class(rows, data.variant.get("per_class"), self.seed)

    @cached_property
    def streams(self) -> tuple[Stream, ...]:
        """Returns what a detector trains on. `per_class` thins out its clips, and leaves its recordings whole."""
        data = self.data
        if data.schema.background is None:
            return ()
        parts = [data.train, data.val] if data.variant.get(REFIT) else [data.train]
        recordings = [stream for stream in data.streams if not (stream.is_clip or stream.is_made)]
        clips = [stream for stream in data.streams if stream.is_clip]
        streams = anchored_in(recordings, np.concatenate([part.index for part in parts]))
        return tuple(map(self._in_present_classes, streams + anchored_in(clips, self.split.index)))

    def _in_present_classes(self, stream: Stream) -> Stream:
        spans = stream.spans.copy()
        spans[:, CLASS] = self.places[spans[:, CLASS]]
        return replace(stream, spans=spans[spans[:, CLASS] >= 0])

    @cached_property
    def train(self) -> Rows:
        return self._rows(self.split, self.key)

    @cached_property
    def val(self) -> Rows:
        known = self.places[self.data.val.y] >= 0
        return self._rows(self.data.val if known.all() else self.data.val[known], (self.key, "val"))

    def _rows(self, split: Split, key: object) -> Rows:
        x = self.put(split.x)
        y = self.put(self.places[split.y])
        signal = self.data.schema.signal
        shape = signal.shape if signal else None
        return Rows(x, y, len(self.present), self.data.image_shape, key=key, signal_shape=shape)

    def put(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def fit(
        self,
        learner: Learner,
        run: Callable[[Learner], Member] | None = None,
        val_labels: np.ndarray | None = None,
    ) -> Fitted:
        """Fits the learner. `run` gives the runs that it builds on; without it, they are fitted here and not stored."""
        members: list[Member] = []
        members_seconds: list[float] = []

        def run_member(other: Learner) -> Member:
            start = time.perf_counter()
            try:
                members.append((run or self._member)(other))
                return members[-1]
            finally:
                members_seconds.append(time.perf_counter() - start)

        context = self._context(run_member, val_labels)
        train = self.train  # copying a fold's rows is no part of the fit's time
        start = time.perf_counter()
        with torch.no_grad():
            model = fold(fit_raw(self._as_trained(learner), train, context)).to(self.device).eval()
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        seconds = time.perf_counter() - start + context.borrowed_seconds - sum(members_seconds)
        return Fitted(model, context.concluded(), seconds, [member for member in members if member.cross_fitted])

    def network_of(self, learner: Learner, run: Callable[[Learner], Member] | None = None) -> Untrained | None:
        """Returns the small network that `fit` would train, for `fit_many`. It is None if there is no such network."""
        with torch.no_grad():
            return collect_network(self._as_trained(learner), self.train, self._context(run or self._member, None))

    def _as_trained(self, learner: Learner) -> Learner:
        return learner if self.data.schema.background is None else detecting(learner)

    def _context(self, run: Callable[[Learner], Member], val_labels: np.ndarray | None) -> Context:
        def progress(share: float) -> None:
            self.doing(f"{min(share, 1):.0%}")

        progress(0)
        labels = self.train.y.cpu() if val_labels is None else torch.from_numpy(self.places[val_labels])
        classes = tuple(self.data.classes[place] for place in self.present)
        schema = self.data.schema
        return Context(self.seed, self.val, labels, schema, run, progress, self.shared, classes, streams=self.streams)

    def _member(self, learner: Learner) -> Member:
        """Fits a member inside a fold. Nothing else is held out there, so it is calibrated on its training rows."""

        def fit() -> Member:
            fitted = self.fit(learner)
            model = fitted.model
            seen = measure(model, self.train.x)
            flops = torch.tensor(model.ops().flops if seen.flops is None else seen.flops).expand(len(self.train))
            read = self.read(fitted, self.split)
            return Member(
                label=naming.label(learner),
                stage=lambda: model,
                val_scores=torch.from_numpy(seen.scores),
                val_flops=flops.double(),
                gain=fit_gain(seen.scores, self.train.y.cpu().numpy()),
                facts=fitted.context.facts,
                bytes=model.n_bytes(),
                flops_worst=model.ops().flops,
                val_read=None if read is None else torch.from_numpy(read),
            )

        return self.shared.get((self.key, "member", naming.cache_key(learner), self.seed), fit)[0]

    def rows_of(self, fitted: Fitted) -> Split:
        """Returns the rows that a fit was trained on."""
        places = fitted.context.trained_on
        return self.split if places is None else self.split[places.numpy()]

    def score(self, fitted: Fitted, split: Split, tallied: bool = True) -> Measured:
        cost_rows = fitted.context.facts.get("cost_rows") if tallied else 0
        measured = measure(fitted.model, self.put(split.x), cost_rows)
        return Measured(self.widen(measured.scores), measured.tallies)

    def read(self, fitted: Fitted, split: Split) -> np.ndarray | None:
        """Returns the columns that the model reads for each row, or None if the columns have no prices."""
        priced = ColumnPrices.of(self.data.schema.columns)
        return columns_read(fitted.model, self.put(split.x)).cpu().numpy() if priced else None

    def fit_once(self, learner: Learner) -> Fitted:
        """Fits the learner, and keeps the result for whoever asks again."""
        key = self.key, "fitted", naming.cache_key(learner), self.seed
        return self.shared.get(key, lambda: self.fit(learner))[0]

    def widen(self, scores: np.ndarray) -> np.ndarray:
        """Spreads the scores over all of the data's classes, with `ABSENT` for those that have no training row."""
        wide = np.full((*scores.shape[:-1], len(self.places)), ABSENT, dtype=np.float32)
        wide[..., self.present] = scores
        return wide
