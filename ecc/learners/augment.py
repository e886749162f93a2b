"""More training rows for any learner: altered copies, labelled by their source or by a teacher."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.data.core import Schema
from ecc.errors import require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Member, Rows
from ecc.learners.pipeline import Pipeline, fit_raw, require_plain
from ecc.learners.preprocessing import preprocessing
from ecc.learners.signals.altering import altered
from ecc.learners.signals.dilated import Dilated
from ecc.learners.signals.front_ends import LogMel, Spectrum, WindowStatistics
from ecc.learners.space import ROWS_A_COPY
from ecc.learners.traits import Traits, traits_of
from ecc.stages import Chain, Stage

MOST_VALUES = 2**27  # of all copies together: 512 MB
LABELLED_AT_ONCE = 2**15
ALTERED_AT_ONCE = 2048  # rows
VALUES_AT_ONCE = 2**21  # altering a block takes about ten times its memory
PARTNERS = 10  # the nearest rows, with one of which a table's row is blended
MOST_DISTANCES = 2**28  # that are measured to find those

# How far a warp of strength 1 goes, at most. Lengths are in halves of the image's side.
TURN = 0.22  # radians
SHEAR = 0.2
LOG_ZOOM = 0.1
LOG_STRETCH = 0.16
SHIFT = 0.12
ELASTIC_SHIFT = 0.16
LOG_GAMMA = 0.7


@dataclass(frozen=True)
class Augmented(naming.Named):
    """`learner`, trained on the rows and on `copies` altered copies of each. With a `teacher`, it is distilled.

    Images are warped, and a signal's windows are tilted, scaled or played at another speed. A table's
    rows are blended with near neighbours.
    """

    learner: Learner
    copies: int = 20
    teacher: Learner | None = None

    @property
    def traits(self) -> Traits:
        return Traits(revision=4 if traits_of(self.teacher).cross_fits else 3, raw=True)

    def __post_init__(self) -> None:
        require(self.copies >= 0, f"augment={self.copies} must be a number of copies, 0 or more.")
        require_plain(self.learner, "augment or teacher")

    def family(self) -> str:
        return naming.family(self.learner)

    def fit(self, train: Rows, context: Context) -> Stage:
        extra = min(self.copies * min(len(train), ROWS_A_COPY), MOST_VALUES // train.features)
        mixed = self.teacher is not None and not (train.image_shape or train.signal_shape)
        copies = _Copies(train, extra, mixed, context)
        front, learner = split_off_front_end(self.learner)
        if front is None:
            return fit_raw(learner, self._taught(copies.rows(), copies, context), context)
        # Windows are far larger than their features, so the copies pass through the front end as they are made.
        stage = front.fit(train, context)
        step = naming.cache_key(front), context.seed
        rows = self._taught(copies.rows_through(stage, step), copies, context)
        if len(context.val):
            context.val = context.val.through(stage, step)
        model = Chain([stage, learner.fit(rows, context)])
        context.facts.pop("flops_paper", None)  # the papers have no formula for a front end
        return model

    def _taught(self, rows: Rows, copies: "_Copies", context: Context) -> Rows:
        """Returns the rows with the teacher's logits, and with its labels for the copies."""
        if self.teacher is None:
            return rows
        teacher = context.run(self.teacher)
        teacher_key = naming.cache_key(self.teacher)

        def label() -> Tensor:
            raw = copies.all_blocks() if context.schema.signal else rows.x.split(LABELLED_AT_ONCE)
            return _logits(teacher, raw, len(rows), context)

        logits = context.shared(copies.train, (copies.key, teacher_key), label)
        labels = torch.cat([copies.train.y, logits[len(copies.train) :].argmax(dim=1)])
        return replace(rows, y=labels, soft=logits, key=(rows.key, teacher_key))

    def label(self) -> str:
        copies = f" augment={self.copies}" if self.copies else ""
        teacher = f" teacher={naming.family(self.teacher)}" if self.teacher else ""
        return naming.label(self.learner) + copies + teacher

    def settings(self) -> dict[str, Any]:
        teacher = {} if self.teacher is None else {"teacher": naming.family(self.teacher)}
        return {**naming.settings(self.learner), "augment": self.copies, **teacher}


def split_off_front_end(learner: Learner) -> tuple[Learner | None, Learner]:
    """Returns a signal's front end, if the learner begins with one, and the rest of the learner."""
    if not isinstance(learner, Pipeline) or len(learner.steps) < 2:
        return None, learner
    first, *later = learner.steps
    if isinstance(first, WindowStatistics | Dilated):
        front, *selection = first.parts()
        return front, Pipeline(*selection, *later)
    return (first, Pipeline(*later)) if isinstance(first, Spectrum | LogMel) else (None, learner)


def _logits(teacher: Member, blocks: Iterable[Tensor], rows: int, context: Context) -> Tensor:
    """Returns the teacher's logits for the blocks. It shows progress, since this can take longer than training."""
    stage = teacher.stage()
    parts: list[Tensor] = []
    for block in blocks:
        context.progress(sum(map(len, parts)) / rows)
        parts.append(stage.map(block) * teacher.gain)
    return torch.cat(parts)


@dataclass(frozen=True)
class _Copies:
    """So many altered copies of the training rows. They are the same each time that they are made."""

    train: Rows
    count: int
    mixed: bool  # a table's rows are blended with those of other classes too
    context: Context

    @property
    def key(self) -> Hashable:
        return "copies", self.count, self.mixed, self.context.seed

    def rows(self) -> Rows:
        """Returns the training rows, followed by the copies."""
        if not self.count:
            return self.train
        size = (len(self.train) + self.count) * self.train.x[0].nbytes
        return self.context.shared(self.train, self.key, lambda: self._after(self.train, Chain([])), size)

    def rows_through(self, stage: Stage, step: Hashable) -> Rows:
        """Returns the training rows and the copies after `stage`. `step` names that stage, for the key."""
        originals = self.context.shared(self.train, step, lambda: self.train.through(stage, step))
        return self.context.shared(originals, self.key, lambda: self._after(originals, stage))

    def all_blocks(self) -> Iterator[Tensor]:
        """Yields the values of the training rows, and then those of the copies a block at a time."""
        yield self.train.x
        yield from (block for _, block in self._blocks())

    def _after(self, originals: Rows, stage: Stage) -> Rows:
        """Passes the copies through `stage`, and appends them to the `originals`, which have passed through it."""
        x = F.pad(originals.x, (0, 0, 0, self.count))
        labels = [originals.y]
        start = len(originals)
        for sources, block in self._blocks():
            self.context.progress((start - len(originals)) / self.count)
            stage.map(block, out=x[start : start + len(block)])
            labels.append(originals.y[sources])
            start += len(block)
        return replace(originals, x=x, y=torch.cat(labels), originals=len(originals), key=(originals.key, self.key))

    def _blocks(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yields the numbers of some training rows, with an altered copy of each."""
        if not self.count:
            return
        train = self.train
        schema = self.context.schema
        generator = self.context.generator(3)
        passes = [torch.randperm(len(train), generator=generator) for _ in range(self.count // len(train) + 1)]
        sources = torch.cat(passes)[: self.count].to(train.x.device)
        near = None if train.image_shape or schema.signal else _neighbours(train, schema, self.mixed, generator)
        for rows in sources.split(max(1, min(ALTERED_AT_ONCE, VALUES_AT_ONCE // train.features))):
            if signal := schema.signal:
                yield rows, altered(train.x[rows].view(-1, *signal.shape), signal, generator).flatten(1)
            elif near is None:
                yield rows, warp(train.x[rows].view(-1, *train.images("augment")), generator).flatten(1)
            else:
                pick = torch.randint(near.shape[1], (len(rows),), generator=generator).to(rows.device)
                yield rows, _blend(train.x[rows], train.x[near[rows, pick]], schema, generator)


def warp(images: Tensor, generator: torch.Generator) -> Tensor:
    """Applies a random affine map, a smooth elastic one, and thicker or thinner strokes, at a random strength each."""
    count, _, height, width = images.shape

    def noise(*shape: int) -> Tensor:
        """Draws numbers from −1 to 1 for each image."""
        return (torch.rand(count, *shape, generator=generator) * 2 - 1).to(images.device)

    strength = 0.7 + 0.5 * noise(1, 1)
    maps = _affine_maps((noise(6, 1) * strength)[:, :, 0])
    grid = F.affine_grid(maps, list(images.shape), align_corners=False)
    elastic = F.interpolate(noise(2, 4, 4) * strength[..., None], (height, width), mode="bilinear", align_corners=True)
    grid = grid + ELASTIC_SHIFT * elastic.permute(0, 2, 3, 1)

    edges = torch.cat([images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]], dim=2)
    border = edges.median(dim=2).values[..., None, None]
    warped = F.grid_sample(images - border, grid, mode="bicubic", align_corners=False) + border

    # A gamma curve moves the blurred edges of strokes in or out, and on photographs changes the exposure.
    low = images.amin(dim=(1, 2, 3), keepdim=True)
    high = images.amax(dim=(1, 2, 3), keepdim=True)
    span = (high - low).clamp_min(1e-12)
    shade = ((warped - low) / span).clamp(0, 1)
    gamma = (LOG_GAMMA * noise(1, 1) * strength).exp()
    return low + span * shade.pow(gamma[..., None])


def _affine_maps(draws: Tensor) -> Tensor:
    """Makes a 2 × 3 matrix from each image's six random numbers."""
    turn, shear, zoom, stretch, right, down = draws.T
    angle = TURN * turn
    wide = (LOG_ZOOM * zoom + LOG_STRETCH * stretch).exp()
    tall = (LOG_ZOOM * zoom).exp()
    first_row = wide * angle.cos(), SHEAR * shear - angle.sin(), SHIFT * right
    second_row = angle.sin(), tall * angle.cos(), SHIFT * down
    return torch.stack([*first_row, *second_row], dim=1).view(-1, 2, 3)


def _neighbours(train: Rows, schema: Schema, mixed: bool, generator: torch.Generator) -> Tensor:
    """Finds each row's nearest others. They are of its own class, unless a teacher will label the blends."""
    x = preprocessing(train, replace(schema, scale=True)).map(train.x)
    pool = torch.randperm(len(x), generator=generator)[: max(256, MOST_DISTANCES // len(x))].to(x.device)
    near = []
    for rows in torch.arange(len(x), device=x.device).split(1024):
        distances = torch.cdist(x[rows], x[pool])
        if not mixed:
            distances.masked_fill_(train.y[rows, None] != train.y[pool], math.inf)
        nearest = distances.topk(min(PARTNERS, len(pool)), largest=False)
        near.append(torch.where(nearest.values.isfinite(), pool[nearest.indices], rows[:, None]))
    return torch.cat(near)


def _blend(x: Tensor, partner: Tensor, schema: Schema, generator: torch.Generator) -> Tensor:
    """Blends each row with its partner: numbers scatter between the two, and categories swap.

    It follows MUNGE (Buciluă, Caruana and Niculescu-Mizil, 2006).
    """
    share = torch.rand(len(x), 1, generator=generator) / 2 + torch.randn(x.shape, generator=generator) / 2
    share = share.to(x.device)
    blended = x + share * (partner - x)
    coded = torch.tensor([column.categories is not None for column in schema.columns], device=x.device)
    return torch.where(coded | blended.isnan(), torch.where(share > 0.5, partner, x), blended)
