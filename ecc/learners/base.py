"""What a learner is given: training rows on a device, and a context."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from ecc.data.core import Column, Schema
from ecc.data.streams import Stream
from ecc.errors import NotApplicable, warn
from ecc.learners.shared import SharedWork
from ecc.stages import Chain, Stage

T = TypeVar("T")
STREAM_SPACING = 7919  # a large prime, so that the streams of nearby seeds differ


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows on the training device. Every one of the `classes` classes has a training row."""

    x: Tensor  # rows × features, float32
    y: Tensor
    classes: int
    image_shape: tuple[int, ...] | None = None
    soft: Tensor | None = None  # a teacher's logits
    originals: int | None = None  # with augmentation, how many rows at the start are real
    key: Hashable = field(default_factory=object)  # equal only for equal rows, so that work on them can be shared
    columns: tuple[Column, ...] = ()  # what each feature is, for a learner that takes a table unencoded
    signal_shape: tuple[int, ...] | None = None  # channels × time

    def __len__(self) -> int:
        return len(self.y)

    @property
    def features(self) -> int:
        return self.x.shape[1]

    def images(self, needed_by: str) -> tuple[int, ...]:
        if self.image_shape is None:
            raise NotApplicable(f"{needed_by} needs images, and these rows are plain features.")
        return self.image_shape

    def through(self, stage: Stage, step: Hashable) -> "Rows":
        """Returns the rows after `stage`. `step` names the stage in their key."""
        last = stage.stages[-1] if isinstance(stage, Chain) and len(stage.stages) else stage
        shape = tuple(getattr(last, "out_shape", None) or ())
        image = shape if len(shape) == 3 else None
        signal = shape if len(shape) == 2 else None
        return replace(self, x=stage.map(self.x), image_shape=image, signal_shape=signal, key=(self.key, step))

    def sample(self, most: int) -> Tensor:
        """Returns at most `most` rows of x, evenly spaced."""
        return self.x[:: math.ceil(len(self) / most)]

    def one_hot(self) -> Tensor:
        return (self.y[:, None] == torch.arange(self.classes, device=self.y.device)).float()


class Learner(Protocol):
    """A frozen dataclass of settings. It may declare `traits = Traits(…)`."""

    def fit(self, train: Rows, context: "Context") -> Stage: ...


@dataclass(frozen=True, eq=False)
class Member:
    """Another learner's finished run on the same rows and seed."""

    label: str
    stage: Callable[[], Stage]  # loads it; it takes raw rows
    val_scores: Tensor  # on the host
    val_flops: Tensor
    gain: float  # turns its scores into logits
    facts: dict[str, Any]
    cross_fitted: bool = False  # it was fitted on validation rows, so `val_scores` are not those of `stage`
    bytes: float = 0
    flops_worst: float = 0
    val_read: Tensor | None = None  # with data.costs, the columns that it reads for each row


@dataclass(eq=False)
class Context:
    """All that a learner may use besides its training rows. The test rows are not here."""

    seed: int
    val: Rows  # empty with data.val=0
    val_labels: Tensor  # of the rows that members were scored on, on the host; -1 for a class with no training row
    schema: Schema
    run: Callable[[Learner], Member]
    progress: Callable[[float], None] = lambda done: None
    shared_work: SharedWork = field(default_factory=SharedWork)
    classes: tuple[str, ...] = ()  # the name of each class that has a training row
    facts: dict[str, Any] = field(default_factory=dict)
    borrowed_seconds: float = 0.0  # shared work that an earlier fit paid for
    descent_seconds: float = 0.0  # that its steps of gradient descent took
    cross_fitted: tuple[Tensor, Tensor] | None = None  # validation scores and FLOPs, from a learner that used them
    cross_fitted_read: Tensor | None = None  # and, with data.costs, the columns that those rows read
    weight_bits: int | None = None  # with arithmetic=int, the width that gradient training rounds weights to
    streams: tuple[Stream, ...] = ()  # a detector's training recordings and clips; their spans count in `classes`
    trained_on: Tensor | None = None  # on the host, the places of the training rows that were used, if not all were

    def generator(self, stream: int = 0) -> torch.Generator:
        """Returns a generator on the host, so that a seed gives the same draws on every device."""
        return generator_for(self.seed, stream)

    def note(self, **facts: Any) -> None:
        """Records JSON values with the run, such as `support_vectors` or `flops_paper`."""
        self.facts.update(facts)

    def warn(self, message: str) -> None:
        """Warns now, and keeps the warning with the run for the report."""
        warn(message)
        self.note(warning=" ".join(filter(None, [self.facts.get("warning"), message])))

    def shared(self, rows: Rows, what: Hashable, make: Callable[[], T], size: int = 0) -> T:
        """Returns `make()`, and keeps it for the sweep's later fits that ask for the same thing from the same rows.

        Give the `size` in bytes of a large value, so that older ones make way before it is made.
        """
        value, saved = self.shared_work.get((rows.key, what), make, size)
        self.borrowed_seconds += saved
        return value

    def concluded(self) -> "Context":
        """Returns what a finished fit found, without the rows and the shared work, which it would keep alive."""
        no_rows = Rows(torch.empty(0, 0), torch.empty(0, dtype=torch.int64), self.val.classes)
        return replace(self, val=no_rows, run=_no_member, progress=lambda done: None, shared_work=SharedWork())


def _no_member(learner: Learner) -> Member:
    raise RuntimeError("A fit that has ended cannot train another learner.")


def generator_for(seed: int, stream: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed + STREAM_SPACING * stream)


def class_sums(x: Tensor, y: Tensor, classes: int) -> Tensor:
    """Sums each class's rows. It uses a product, since adding by index is not repeatable on a GPU."""
    members = torch.arange(classes, device=y.device)[:, None]
    blocks = zip(x.split(4096), y.split(4096))
    return torch.stack([((labels == members).to(x.dtype) @ rows).double() for rows, labels in blocks]).sum(dim=0)
