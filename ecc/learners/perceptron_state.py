"""The perceptron's machines while they learn, a block of rows at a time, with a one-row loop's result.

A block is scored against the vectors so far (S). Its own updates U then satisfy
U = rule(S + tril(K + bias, -1) @ U), which repetition solves: row i is right after at most i rounds.
"""

import math
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.errors import require
from ecc.learners.kernels import Space, overflow
from ecc.learners.selection import k_means
from ecc.stages import Chain, Maxima, Select, Stage
from ecc.stages.combine import margin

if TYPE_CHECKING:
    from ecc.learners.perceptron import Perceptron

ROUNDING = 1e-6  # several times the relative error of a float32 dot product
SPLIT_EVERY = 500  # rows between looks at the classes' spread
SPLIT_VECTORS = 20  # the fewest vectors of its own that a machine splits on


class Machines:
    def __init__(self, settings: "Perceptron", space: Space, classes: int, like: Tensor) -> None:
        self.settings, self.space, self.classes = settings, space, classes
        self.seen = self.size = 0
        self.owners = torch.arange(classes, device=like.device)  # each machine's class
        self.centres = like.new_zeros(classes, like.shape[1])  # where each subclass lies
        self.vectors = like.new_zeros(0, like.shape[1])
        self.names = self.owners.new_zeros(0)  # which row each vector is
        # A row for the bias, then one for each vector. `lag` sums each update times its step, for averaging.
        self.weights = like.new_zeros(1, classes, dtype=torch.float64)
        self.lag = torch.zeros_like(self.weights)
        self._inverse: Tensor | None = None
        self._wrong: list[Tensor] = []
        self._trust = 3  # falls while float32 keeps failing to decide blocks

    @torch.inference_mode()
    def learn(self, x: Tensor, y: Tensor, names: Tensor) -> None:
        splitting, start = self.settings.subclasses > 1, 0
        sensitivity = self.space.sensitivity(x)
        while start < len(x):
            end = start + min(self.settings.block, SPLIT_EVERY - self.seen % SPLIT_EVERY if splitting else len(x))
            start += self._block(x[start:end], y[start:end], names[start:end], sensitivity)
            if splitting and self.seen % SPLIT_EVERY == 0:
                self._split()

    def _block(self, x: Tensor, y: Tensor, names: Tensor, sensitivity: float) -> int:
        """Learns from the block, or from as much of it as the budget has room for. Returns the rows used."""
        signs, budget = self._signs(x, y), self.settings.budget
        if self.size == budget:
            updates, scores, projection = self._projected(x, signs)
            self._add(torch.arange(1, self.size + 1, device=x.device), updates, projection.T)
        else:
            updates, scores = self._quick(x, signs, sensitivity) or self._exact(x, signs)
            rows = updates.any(dim=1).nonzero()[:, 0]
            slots, rows = self._slots(x, names, rows)
            used = int(rows[-1]) + 1 if self.size == budget else len(x)
            updates, scores, y = updates[:used], scores[:used], y[:used]
            self._add(slots, updates, rows)
        self._wrong.append(self.owners[scores.argmax(dim=1)] != y)
        self.seen += len(y)
        return len(y)

    def _signs(self, x: Tensor, y: Tensor) -> Tensor:
        """+1 for the row's own machine, −1 for other classes', and 0 for its class's other subclasses."""
        own = (self.owners[:, None] == y).T
        if len(self.owners) == self.classes:
            return own.double() * 2 - 1
        nearest = torch.cdist(x.double(), self.centres.double()).masked_fill(~own, math.inf).argmin(dim=1)
        return (own.double() - 1).scatter_(1, nearest[:, None], 1)

    def _rule(self, scores: Tensor, signs: Tensor) -> Tensor:
        if self.settings.update == "all":
            return (signs * scores).le_(self.settings.margin).mul_(signs)
        true, rivals = (signs > 0).to(scores.dtype), scores.masked_fill(signs >= 0, -math.inf)
        offending = (scores * true).sum(dim=1, keepdim=True) - rivals <= self.settings.margin
        if self.settings.update == "rival":
            offending &= torch.zeros_like(offending).scatter_(1, rivals.argmax(dim=1, keepdim=True), True)
        count = offending.sum(dim=1, keepdim=True)
        return true * (count > 0) - offending.to(scores.dtype) / count.clamp_min(1)

    def _scores(self, kernel: Tensor) -> Tensor:
        """Laid out machine by machine, like the signs: products with so few columns are far quicker that way."""
        return (self.weights[1 : self.size + 1].T.to(kernel.dtype).contiguous() @ kernel.T).T

    def _settle(self, before: Tensor, gram: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        """The block's updates, and each row's scores just before its own."""
        before = before + self.weights[0].to(before.dtype)
        later = (gram + self.settings.bias).triu_(1)
        updates = self._rule(before, signs)
        for _ in range(len(before)):
            scores = torch.addmm(before.T, updates.T, later).T
            previous, updates = updates, self._rule(scores, signs)
            if torch.equal(previous, updates):
                break
        return updates, scores

    def _exact(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        x = x.double()
        before = self._scores(self.space.gram(x, self.vectors[: self.size].double()))
        updates, scores = self._settle(before, self.space.gram(x, x), signs)
        require(scores.isfinite().all(), overflow(self.space.degree))
        return updates, scores

    def _quick(self, x: Tensor, signs: Tensor, sensitivity: float) -> tuple[Tensor, Tensor] | None:
        """The same in float32, or None if any decision in the block is close enough for rounding to turn it."""
        if self.settings.update != "all" or self.settings.epochs > 1 or self.size < 64 or self._trust <= 0:
            return None
        # With the block placed after the vectors, one product gives both kernels.
        self._reserve(self.size + len(x))
        self.vectors[self.size : self.size + len(x)] = x
        kernel = self.space.gram(x, self.vectors[: self.size + len(x)])
        old, new, size = kernel[:, : self.size], kernel[:, self.size :], torch.linalg.vector_norm(kernel, dim=1)
        signs = signs.float()
        updates, scores = self._settle(self._scores(old), new, signs)
        closest = torch.minimum((signs * scores - self.settings.margin).abs_().amin(dim=1), margin(scores))
        sure = bool((closest > ROUNDING * (sensitivity * size + 8 * self.settings.bias) + 1e-20).all())
        self._trust += 1 if sure else -1
        return (updates.double(), scores) if sure else None

    def _projected(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """With the budget spent, a row stands for its nearest combination of the vectors held."""
        vectors = self.vectors[: self.size].double()
        if self._inverse is None:
            self._inverse = torch.linalg.pinv(self.space.gram(vectors, vectors), rtol=1e-10, hermitian=True)
        kernel = self.space.gram(x.double(), vectors)
        projection = kernel @ self._inverse
        return *self._settle(self._scores(kernel), kernel @ projection.T, signs), projection

    def _slots(self, x: Tensor, names: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Where in `weights` these rows' updates go, keeping new rows as vectors until the budget is spent."""
        slots = torch.zeros_like(rows)
        if self.settings.epochs > 1 and self.size:
            known, place = (names[rows, None] == self.names[: self.size]).max(dim=1)
            slots = (place + 1) * known
        new = (slots == 0).nonzero()[:, 0]
        if self.settings.budget and len(new) >= (room := self.settings.budget - self.size):
            new = new[:room]
            slots, rows = slots[: int(new[-1]) + 1], rows[: int(new[-1]) + 1]
        start, self.size = self.size, self.size + len(new)
        self._reserve(self.size)
        slots[new] = torch.arange(start + 1, self.size + 1, device=x.device)
        self.vectors[start : self.size], self.names[start : self.size] = x[rows[new]], names[rows[new]]
        return slots, rows

    def _reserve(self, vectors: int) -> None:
        if vectors > len(self.vectors):
            more = vectors + 512
            self.vectors, self.weights, self.lag = (
                F.pad(t, (0, 0, 0, more)) for t in (self.vectors, self.weights, self.lag)
            )
            self.names = F.pad(self.names, (0, more))

    def _add(self, slots: Tensor, updates: Tensor, shares: Tensor) -> None:
        """`shares` gives each slot its updates: as one row number a slot, or as a matrix."""
        totals = [(self.weights, updates)]
        if self.settings.average:
            steps = torch.arange(self.seen, self.seen + len(updates), device=updates.device)
            totals.append((self.lag, updates * steps[:, None]))
        for total, change in totals:
            total.index_add_(0, slots, change[shares] if shares.dim() == 1 else shares @ change)
            if self.settings.bias:
                total[0] += change.sum(dim=0)

    def _split(self) -> None:
        """Copies each machine whose own vectors form two clusters. Each copy then learns from the nearer rows."""
        for machine, owner in enumerate(self.owners.tolist()):
            own = self.vectors[: self.size][self.weights[1 : self.size + 1, machine] > 0].double()
            if len(own) < SPLIT_VECTORS or int((self.owners == owner).sum()) >= self.settings.subclasses:
                continue
            centres = k_means(own, 2)
            within = torch.cdist(own, centres).amin(dim=1).square().mean()
            if within < (1 - self.settings.spread) * own.var(dim=0, correction=0).sum():
                self.centres[machine] = centres[0].float()
                self.centres = torch.cat([self.centres, centres[1:].float()])
                self.owners = F.pad(self.owners, (0, 1), value=owner)
                self.weights, self.lag = (torch.cat([t, t[:, machine, None]], dim=1) for t in (self.weights, self.lag))

    def support(self) -> list[int]:
        return self.names[: self.size].tolist()

    def mistakes(self) -> list[int]:
        return torch.cat(self._wrong).nonzero()[:, 0].tolist()

    def stage(self) -> tuple[Stage, int, int]:
        """The model, its unique support vectors, and their number summed over the machines."""
        weights = (self.weights - self.lag / self.seen)[: self.size + 1]
        coefficients = weights[1:].T
        stage = self.space.machine(self.vectors[: self.size], coefficients, weights[0] if self.settings.bias else None)
        if len(self.owners) > self.classes:
            groups = [(self.owners == k).nonzero()[:, 0].tolist() for k in range(self.classes)]
            most = max(map(len, groups))
            padded = torch.tensor([(group * most)[:most] for group in groups], device=weights.device)
            stage = Chain([stage, Select(padded.flatten()), Maxima(self.classes, most)])
        return stage, self.size, int((coefficients != 0).sum())
