"""The perceptron's machines while they learn, a block of rows at a time, with a one-row loop's result.

A block is scored against the vectors so far (S). Its own updates U then satisfy
U = rule(S + U @ triu(K + bias, 1)), which repetition solves: row i is right after at most i rounds.
Most of S comes from one large product for a span of several blocks.
Scores, signs and updates are machines × rows, since products and reductions over so few machines are quickest that way.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, get_args

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.errors import at_least, one_of, require
from ecc.learners.kernels import Kernel, Poly
from ecc.learners.selection import k_means
from ecc.stages import Chain, Maxima, Select, Stage
from ecc.stages.hardware import block_rows, block_values
from ecc.stages.kernels import FittedKernel, overflow
from ecc.stages.search import squared_norms

ROUNDING = 1e-6  # several times the relative error of a float32 dot product
SPAN = 8  # blocks that are scored against the earlier vectors in one product
SPLIT_EVERY = 500  # rows between looks at the classes' spread
SPLIT_VECTORS = 20  # the fewest vectors of its own that a machine splits on
Update = Literal["all", "rival", "offenders"]
Rule = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Settings:
    """How the machines learn.

    `update` names the machines that move: `all` whose own sign is wrong, the true class and its best `rival`,
    or the true class and all the `offenders` that come within the margin of it.
    Once `budget` vectors are held, further updates are projected onto them.
    A class may split into up to `subclasses` machines, where two clusters explain `spread` of its vectors' variance.
    """

    kernel: Kernel = Poly()
    update: Update = "all"
    margin: float = 0.0
    bias: bool = True
    epochs: int = 1
    average: bool = False
    budget: int | None = None
    subclasses: int = 1
    spread: float = 0.1
    shuffle: bool = True
    block: int | None = field(default=None, compare=False)  # rows scored at once; it changes only the speed

    def __post_init__(self) -> None:
        one_of("model.update", self.update, get_args(Update))
        at_least(1, epochs=self.epochs, budget=self.budget, subclasses=self.subclasses, block=self.block)
        at_least(0, margin=self.margin, spread=self.spread)


class Machines:
    def __init__(self, settings: Settings, space: FittedKernel, classes: int, like: Tensor) -> None:
        self.settings, self.space, self.classes = settings, space, classes
        self.seen = self.size = 0
        # 128 rows on a CPU, and up to 1,472 on a GPU, where each block costs a few waits.
        self.block = settings.block or 64 * math.ceil(block_values(like.device) ** 0.5 / 1024)
        self.owners = torch.arange(classes, device=like.device)  # each machine's class
        self.centres = like.new_zeros(classes, like.shape[1])  # where each subclass lies
        self.vectors = like.new_zeros(0, like.shape[1])
        self.names = self.owners.new_zeros(0)  # which row each vector is
        # A row for the bias, then one for each vector. `lag` sums each update times its step, for averaging.
        self.weights = like.new_zeros(1, classes, dtype=torch.float64)
        self.lag = torch.zeros_like(self.weights)
        # As tensors, which torch would otherwise make of them at each use.
        self._margin, self._bias = torch.tensor([settings.margin, settings.bias], dtype=torch.float64)
        self._inverse: Tensor | None = None
        self._wrong: list[Tensor] = []
        self._trust = 3  # falls while float32 keeps failing to decide rows

    @torch.inference_mode()
    def learn(self, x: Tensor, y: Tensor, names: Tensor) -> None:
        splitting, start = self.settings.subclasses > 1, 0
        sensitivity = self.space.sensitivity(x)
        while start < len(x):
            rows = min(SPAN * self.block, block_rows(self.size // 2, x.device))
            rows = self.block if self.size == self.settings.budget else rows
            end = start + min(rows, SPLIT_EVERY - self.seen % SPLIT_EVERY if splitting else len(x))
            start += self._span(x[start:end], y[start:end], names[start:end], sensitivity)
            if splitting and self.seen % SPLIT_EVERY == 0:
                self._split()

    def _span(self, x: Tensor, y: Tensor, names: Tensor, sensitivity: float) -> int:
        """Learns from the rows, or from as many as the budget has room for. Returns the rows used."""
        signs, budget = self._signs(x, y), self.settings.budget
        if self.size == budget:
            updates, scores, projection = self._projected(x, signs)
            self._add(torch.arange(1, self.size + 1, device=x.device), updates, projection)
        else:
            updates, scores = self._quick(x, signs, sensitivity) or self._exact(x, signs)
            slots, rows = self._slots(x, names, _moved(updates))
            if self.size == budget:
                used = int(rows[-1]) + 1
                updates, scores, y = updates[:, :used], scores[:, :used], y[:used]
            self._add(slots, updates.double(), rows)
        self._wrong.append(self.owners.index_select(0, scores.max(dim=0).indices) != y)
        self.seen += len(y)
        return len(y)

    def _signs(self, x: Tensor, y: Tensor) -> Tensor:
        """+1 for the row's own machine, −1 for other classes', and 0 for its class's other subclasses."""
        own = self.owners[:, None] == y
        signs = own.float().sub_(1)
        if len(self.owners) == self.classes:
            return signs.add_(own)
        distances = torch.cdist(self.centres.double(), x.double()).masked_fill(~own, math.inf)
        return signs.scatter_(0, distances.argmin(dim=0, keepdim=True), 1)

    def _rule(self, signs: Tensor) -> Rule:
        """From scores to updates. It is called many times a block, so all else is worked out beforehand."""
        if self.settings.update != "all":
            return partial(self._against_rivals, signs=signs)
        # A score up to `highest` gives 1, and then the other classes' machines take off 1.
        others, margin = (signs < 0).to(signs.dtype), self._margin.to(signs.dtype)
        highest = torch.where(signs < 0, (-margin).nextafter(-1 - 2 * margin), margin).masked_fill_(
            signs == 0, math.nan
        )
        return lambda scores: torch.le(scores, highest, out=torch.empty_like(others)).sub_(others)

    def _against_rivals(self, scores: Tensor, signs: Tensor) -> Tensor:
        true, rivals = (signs > 0).to(scores.dtype), scores.masked_fill(signs >= 0, -math.inf)
        offending = (scores * true).sum(dim=0) - rivals <= self._margin
        if self.settings.update == "rival":
            offending &= torch.zeros_like(offending).scatter_(0, rivals.max(dim=0, keepdim=True).indices, True)
        count = offending.sum(dim=0)
        return true * (count > 0) - offending.to(scores.dtype) / count.clamp_min(1)

    def _scores(self, kernel: Tensor) -> Tensor:
        """From the rows' kernel values with the vectors so far."""
        weights = self.weights[: self.size + 1].T.to(kernel.dtype).contiguous()
        return torch.addmm(weights[:, :1], weights[:, 1:], kernel.T)

    def _settle(self, before: Tensor, gram: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        """A block's updates, and each row's scores just before its own. It overwrites `gram`, which has the bias."""
        later, stride = gram.triu_(1), 2 + gram.shape[0] // 256  # long blocks take many rounds
        rule = self._rule(signs)
        updates = rule(before)
        for _ in range(0, len(gram), stride):
            for _ in range(stride):
                scores = torch.addmm(before, updates, later)
                previous, updates = updates, rule(scores)
            if torch.equal(previous, updates):
                break
        return updates, scores

    def _pass(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """In the type of `x`: a span's updates and scores, and its kernel values with the vectors before it."""
        kernel = self.space.gram(x, self.vectors[: self.size].to(x.dtype))
        before, signs = self._scores(kernel), signs.to(x.dtype)
        fresh, weights, settled = x[:0], before[:, :0], []  # the span's own vectors so far, and their updates
        for start in range(0, x.shape[0], self.block):
            rows, count = slice(start, start + self.block), fresh.shape[0]
            both = torch.cat([fresh, x[rows]])
            gram = self.space.gram(both, both[count:]).add_(self._bias)
            updates, scores = self._settle(before[:, rows].addmm(weights, gram[:count]), gram[count:], signs[:, rows])
            settled.append((updates, scores))
            weights = torch.cat([weights, updates], dim=1)
            kept = _moved(weights)
            fresh, weights = both.index_select(0, kept), weights.index_select(1, kept)
        updates, scores = (torch.cat(parts, dim=1) for parts in zip(*settled))
        return updates, scores, kernel

    def _exact(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        updates, scores, _ = self._pass(x.double(), signs)
        require(scores.isfinite().all(), overflow(self.space.degree))
        return updates, scores

    def _quick(self, x: Tensor, signs: Tensor, sensitivity: float) -> tuple[Tensor, Tensor] | None:
        """The same in float32, or None if that goes wrong. Rows that rounding could turn are checked in float64."""
        if self.settings.update != "all" or self.settings.epochs > 1 or self._trust <= 0:
            return None
        updates, scores, kernel = self._pass(x, signs)
        # Rounding grows with the kernel values in a score. Within the span, K(x, v)² ≤ K(x, x) K(v, v) stands in.
        moved, diagonal = _moved(updates), self.space.diagonal(squared_norms(x))
        size = (squared_norms(kernel) + diagonal * diagonal[moved].sum()).sqrt_()
        doubt = ROUNDING * (sensitivity * size + 8 * self._bias) + 1e-20
        from_margin = (scores * signs).sub_(self._margin).abs_().amin(dim=0)
        leaders = (scores + doubt).ge_(scores.amax(dim=0)).sum(dim=0)
        rows = ((from_margin > doubt) & (leaders == 1)).logical_not_().nonzero()[:, 0]
        if len(rows):
            unsure = x[rows].double()
            before = self._scores(self.space.gram(unsure, self.vectors[: self.size].double()))
            within = self.space.gram(x[moved].double(), unsure).add_(self._bias) * (moved[:, None] < rows)
            exact = before.addmm(updates[:, moved].double(), within)
            right = (self._rule(signs[:, rows].double())(exact) == updates[:, rows]) & scores[:, rows].isfinite()
            if not right.all():
                self._trust -= 1
                return None
            scores = scores.double().index_copy_(1, rows, exact)
        self._trust += 1 if len(rows) < len(x) / 2 else -1
        return updates, scores

    def _projected(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """With the budget spent, a row stands for its nearest combination of the vectors held."""
        vectors = self.vectors[: self.size].double()
        if self._inverse is None:
            self._inverse = torch.linalg.pinv(self.space.gram(vectors, vectors), rtol=1e-10, hermitian=True)
        kernel = self.space.gram(x.double(), vectors)
        projection = kernel @ self._inverse
        return *self._settle(self._scores(kernel), projection @ kernel.T + self._bias, signs.double()), projection

    def _slots(self, x: Tensor, names: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Where in `weights` these rows' updates go, keeping new rows as vectors until the budget is spent."""
        start, new, slots, old = self.size, rows, rows[:0], rows[:0]
        if self.settings.epochs > 1 and start:
            known, place = (names[rows, None] == self.names[:start]).max(dim=1)
            new, slots, old = rows[~known], place[known] + 1, rows[known]
        if self.settings.budget and len(new) >= (room := self.settings.budget - start):
            new, reached = new[:room], old < new[room - 1]
            slots, old = slots[reached], old[reached]
        self.size += len(new)
        self._reserve(self.size)
        torch.index_select(x, 0, new, out=self.vectors[start : self.size])
        torch.index_select(names, 0, new, out=self.names[start : self.size])
        return torch.cat([slots, torch.arange(start + 1, self.size + 1, device=x.device)]), torch.cat([old, new])

    def _reserve(self, vectors: int) -> None:
        if vectors > len(self.vectors):
            grown = (F.pad(own, (0, 0, 0, vectors + 512)) for own in (self.vectors, self.weights, self.lag))
            self.vectors, self.weights, self.lag = grown
            self.names = F.pad(self.names, (0, vectors + 512))

    def _add(self, slots: Tensor, updates: Tensor, shares: Tensor) -> None:
        """`shares` gives each slot its updates: as one row number a slot, or as a matrix."""
        totals = [(self.weights, updates)]
        if self.settings.average:
            steps = torch.arange(self.seen, self.seen + updates.shape[1], device=updates.device)
            totals.append((self.lag, updates * steps))
        for total, change in totals:
            total.index_put_((slots,), (change[:, shares] if shares.dim() == 1 else change @ shares).T, accumulate=True)
            if self.settings.bias:
                total[0].add_(change.sum(dim=1))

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


def _moved(updates: Tensor) -> Tensor:
    """The rows that update any machine."""
    return updates.abs().sum(dim=0).nonzero()[:, 0]
