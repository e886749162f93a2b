"""More training rows for any learner: altered copies, labelled by their source or by a teacher."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.data.core import Schema
from ecc.errors import require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Member, Rows
from ecc.learners.pipeline import fit_raw, require_plain
from ecc.learners.preprocessing import preprocessing
from ecc.learners.signals.altering import altered
from ecc.learners.space import ROWS_A_COPY
from ecc.learners.traits import Traits, traits_of
from ecc.stages import Stage

MOST_VALUES = 2**27  # of all copies together: 512 MB
LABELLED_AT_ONCE = 2**15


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
        return Traits(revision=1 + traits_of(self.teacher).cross_fits, raw=True)

    def __post_init__(self) -> None:
        require(self.copies >= 0, f"augment={self.copies} must be a number of copies, 0 or more.")
        require_plain(self.learner, "augment or teacher")

    def family(self) -> str:
        return naming.family(self.learner)

    def fit(self, train: Rows, context: Context) -> Stage:
        extra = min(self.copies * min(len(train), ROWS_A_COPY), MOST_VALUES // train.features)
        mixed = self.teacher is not None and not (train.image_shape or train.signal_shape)
        key = "copies", extra, mixed, context.seed
        rows = context.shared(
            train, key, lambda: replace(_extended(train, extra, mixed, context), key=(train.key, key))
        )
        if self.teacher is not None:
            teacher, taught = context.run(self.teacher), naming.cache_key(self.teacher)
            logits = context.shared(rows, taught, lambda: _logits(teacher, rows.x, context))
            labels = torch.cat([train.y, logits[len(train) :].argmax(dim=1)])
            rows = replace(rows, y=labels, soft=logits, key=(rows.key, taught))
        return fit_raw(self.learner, rows, context)

    def label(self) -> str:
        copies = f" augment={self.copies}" if self.copies else ""
        teacher = f" teacher={naming.family(self.teacher)}" if self.teacher else ""
        return naming.label(self.learner) + copies + teacher

    def settings(self) -> dict[str, Any]:
        teacher = {} if self.teacher is None else {"teacher": naming.family(self.teacher)}
        return {**naming.settings(self.learner), "augment": self.copies, **teacher}


def _logits(teacher: Member, x: Tensor, context: Context) -> Tensor:
    """Labelling many copies can take longer than training on them, so it shows progress of its own."""
    stage, parts = teacher.stage(), []
    for start in range(0, len(x), LABELLED_AT_ONCE):
        context.progress(start / len(x))
        parts.append(stage.map(x[start : start + LABELLED_AT_ONCE]) * teacher.gain)
    return torch.cat(parts)


def _extended(train: Rows, extra: int, mixed: bool, context: Context) -> Rows:
    generator, device = context.generator(3), train.x.device
    passes = [torch.randperm(len(train), generator=generator) for _ in range(extra // len(train) + 1)]
    sources = torch.cat(passes)[:extra].to(device)
    x = F.pad(train.x, (0, 0, 0, extra))
    signal = context.schema.signal
    near = None if train.image_shape or signal or not extra else _neighbours(train, context.schema, mixed, generator)
    for rows, place in zip(sources.split(2048), x[len(train) :].split(2048)) if extra else ():
        if signal:
            place.copy_(altered(train.x[rows].view(-1, *signal.shape), signal, generator).flatten(1))
        elif near is None:
            place.copy_(warp(train.x[rows].view(-1, *train.images("augment")), generator).flatten(1))
        else:
            pick = torch.randint(near.shape[1], (len(rows),), generator=generator).to(device)
            place.copy_(_blend(train.x[rows], train.x[near[rows, pick]], context.schema, generator))
    return replace(train, x=x, y=torch.cat([train.y, train.y[sources]]), originals=len(train))


def warp(images: Tensor, generator: torch.Generator) -> Tensor:
    """A random affine map, a smooth elastic one, and thicker or thinner strokes; each image at its own strength."""
    n, _, height, width = images.shape

    def noise(*shape: int) -> Tensor:
        return (torch.rand(n, *shape, generator=generator) * 2 - 1).to(images.device)

    strength = 0.7 + 0.5 * noise(1, 1)
    turn, shear, zoom, stretch, right, down = (noise(6, 1) * strength)[:, :, 0].T
    turn, wide, tall = 0.22 * turn, (0.1 * zoom + 0.16 * stretch).exp(), (0.1 * zoom).exp()
    entries = wide * turn.cos(), 0.2 * shear - turn.sin(), 0.12 * right, turn.sin(), tall * turn.cos(), 0.12 * down
    grid = F.affine_grid(torch.stack(entries, dim=1).view(n, 2, 3), list(images.shape), align_corners=False)
    elastic = F.interpolate(noise(2, 4, 4) * strength[..., None], (height, width), mode="bilinear", align_corners=True)
    grid = grid + 0.16 * elastic.permute(0, 2, 3, 1)

    low, high = images.amin(dim=(1, 2, 3), keepdim=True), images.amax(dim=(1, 2, 3), keepdim=True)
    edges = torch.cat([images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]], dim=2)
    border = edges.median(dim=2).values[..., None, None]
    warped = F.grid_sample(images - border, grid, mode="bicubic", align_corners=False) + border
    # A gamma curve moves the blurred edges of strokes in or out, and on photographs changes the exposure.
    span = (high - low).clamp_min(1e-12)
    shade = ((warped - low) / span).clamp(0, 1)
    return low + span * shade.pow((0.7 * noise(1, 1) * strength).exp()[..., None])


def _neighbours(train: Rows, schema: Schema, mixed: bool, generator: torch.Generator) -> Tensor:
    """Each row's nearest others: of its own class, unless a teacher will label the blends."""
    x = preprocessing(train, replace(schema, scale=True)).map(train.x)
    pool = torch.randperm(len(x), generator=generator)[: max(256, 2**28 // len(x))].to(x.device)
    near = []
    for rows in torch.arange(len(x), device=x.device).split(1024):
        distances = torch.cdist(x[rows], x[pool])
        if not mixed:
            distances.masked_fill_(train.y[rows, None] != train.y[pool], math.inf)
        found = distances.topk(min(10, len(pool)), largest=False)
        near.append(torch.where(found.values.isfinite(), pool[found.indices], rows[:, None]))
    return torch.cat(near)


def _blend(x: Tensor, partner: Tensor, schema: Schema, generator: torch.Generator) -> Tensor:
    """After MUNGE (Buciluă, Caruana and Niculescu-Mizil, 2006): numbers scatter between the two, categories swap."""
    share = torch.rand(len(x), 1, generator=generator) / 2 + torch.randn(x.shape, generator=generator) / 2
    share = share.to(x.device)
    blended = x + share * (partner - x)
    coded = torch.tensor([column.categories is not None for column in schema.columns], device=x.device)
    return torch.where(coded | blended.isnan(), torch.where(share > 0.5, partner, x), blended)
