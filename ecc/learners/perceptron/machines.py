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
SPARE_VECTORS = 512  # room that the arrays gain beyond doubling, whenever they are full
Update = Literal["all", "rival", "offenders"]
Rule = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class PerceptronSettings:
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
    """One kernel machine for each class or subclass. `like` gives the rows' width, type and device."""

    def __init__(self, settings: PerceptronSettings, kernel: FittedKernel, classes: int, like: Tensor) -> None:
        self.settings = settings
        self.kernel = kernel
        self.classes = classes
        self.seen = 0  # rows
        self.size = 0  # vectors
        # 128 rows on a CPU, and up to 1,472 on a GPU, where each block costs a few waits.
        self.block = settings.block or 64 * math.ceil(block_values(like.device) ** 0.5 / 1024)
        self.owners = torch.arange(classes, device=like.device)  # each machine's class
        self.centres = like.new_zeros(classes, like.shape[1])  # where each subclass lies
        self.vectors = like.new_zeros(0, like.shape[1])
        self.row_ids = self.owners.new_zeros(0)  # which row each vector is
        # A row for the bias, then one for each vector. `lag` sums each update times its step, for averaging.
        self.weights = like.new_zeros(1, classes, dtype=torch.float64)
        self.lag = torch.zeros_like(self.weights)
        # As tensors, which torch would otherwise make of them at each use.
        self._margin, self._bias = torch.tensor([settings.margin, settings.bias], dtype=torch.float64)
        self._inverse: Tensor | None = None  # of the vectors' kernel matrix, once the budget is spent
        self._wrong: list[Tensor] = []
        self._trust = 3  # falls while float32 keeps failing to decide rows

    @torch.inference_mode()
    def learn(self, x: Tensor, y: Tensor, row_ids: Tensor) -> None:
        """Learns from the rows in order. A row that comes again in a later epoch has the same id."""
        splitting = self.settings.subclasses > 1
        sensitivity = self.kernel.sensitivity(x)
        start = 0
        while start < len(x):
            if self.size == self.settings.budget:
                length = self.block
            else:
                length = min(SPAN * self.block, block_rows(self.size // 2, x.device))
            if splitting:
                length = min(length, SPLIT_EVERY - self.seen % SPLIT_EVERY)
            span = slice(start, start + length)
            start += self._learn_span(x[span], y[span], row_ids[span], sensitivity)
            if splitting and self.seen % SPLIT_EVERY == 0:
                self._split()

    def _learn_span(self, x: Tensor, y: Tensor, row_ids: Tensor, sensitivity: float) -> int:
        """Learns from the rows, or from as many as the budget has room for. Returns the number of rows used."""
        signs = self._signs(x, y)
        if self.size == self.settings.budget:
            updates, scores, projection = self._projected(x, signs)
            self._add(torch.arange(1, self.size + 1, device=x.device), updates, projection)
        else:
            updates, scores = self._in_float32(x, signs, sensitivity) or self._in_float64(x, signs)
            slots, rows = self._slots(x, row_ids, _moved(updates))
            if self.size == self.settings.budget:
                used = int(rows[-1]) + 1
                updates = updates[:, :used]
                scores = scores[:, :used]
                y = y[:used]
            self._add(slots, updates.double(), rows)
        self._wrong.append(self.owners.index_select(0, scores.max(dim=0).indices) != y)
        self.seen += len(y)
        return len(y)

    def _signs(self, x: Tensor, y: Tensor) -> Tensor:
        """Returns +1 for the row's own machine, −1 for other classes', and 0 for its class's other subclasses."""
        same_class = self.owners[:, None] == y
        signs = same_class.float().sub_(1)
        if len(self.owners) == self.classes:
            return signs.add_(same_class)
        distances = torch.cdist(self.centres.double(), x.double()).masked_fill(~same_class, math.inf)
        return signs.scatter_(0, distances.argmin(dim=0, keepdim=True), 1)

    def _rules(self, signs: Tensor, block: int) -> list[Rule]:
        """Returns each block's function from scores to updates. It is called often, so all else is worked out here."""
        if self.settings.update != "all":
            return [partial(self._against_rivals, signs=part) for part in signs.split(block, dim=1)]
        # A score up to `highest` gives 1, and then the other classes' machines take off 1.
        others = (signs < 0).to(signs.dtype)
        margin = self._margin.to(signs.dtype)
        highest = torch.where(signs < 0, (-margin).nextafter(-1 - 2 * margin), margin)
        highest.masked_fill_(signs == 0, math.nan)  # no score passes, so those machines stay as they are
        blocks = zip(highest.split(block, dim=1), others.split(block, dim=1))
        return [partial(_by_own_sign, *(part.contiguous() for part in parts)) for parts in blocks]

    def _rule(self, signs: Tensor) -> Rule:
        return self._rules(signs, signs.shape[1])[0]

    def _against_rivals(self, scores: Tensor, signs: Tensor) -> Tensor:
        """Returns updates that raise the true class by 1, and lower the offending rivals by 1 between them."""
        true = (signs > 0).to(scores.dtype)
        rivals = scores.masked_fill(signs >= 0, -math.inf)
        offending = (scores * true).sum(dim=0) - rivals <= self._margin
        if self.settings.update == "rival":
            offending &= torch.zeros_like(offending).scatter_(0, rivals.max(dim=0, keepdim=True).indices, True)
        count = offending.sum(dim=0)
        return true * (count > 0) - offending.to(scores.dtype) / count.clamp_min(1)

    def _scores(self, kernel_values: Tensor) -> Tensor:
        """Scores rows, given their kernel values with the vectors so far."""
        weights = self.weights[: self.size + 1].T.to(kernel_values.dtype).contiguous()
        return torch.addmm(weights[:, :1], weights[:, 1:], kernel_values.T)

    def _settle(self, before: Tensor, gram: Tensor, rule: Rule) -> tuple[Tensor, Tensor]:
        """Returns a block's updates, and each row's scores just before its own update.

        `before` has the scores from before the block. It overwrites `gram`, which includes the bias.
        """
        on_later_rows = gram.triu_(1)
        check_every = 2 + gram.shape[0] // 256  # long blocks take many rounds
        updates = rule(before)
        for _ in range(0, len(gram), check_every):
            for _ in range(check_every):
                scores = torch.addmm(before, updates, on_later_rows)
                previous = updates
                updates = rule(scores)
            if torch.equal(previous, updates):
                break
        return updates, scores

    def _settle_span(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns a span's updates and scores, and its kernel values with the earlier vectors, in the type of `x`."""
        kernel_values = self.kernel.gram(x, self.vectors[: self.size].to(x.dtype))
        before = self._scores(kernel_values)
        rules = self._rules(signs.to(x.dtype), self.block)
        new_vectors = x[:0]  # those that the span has added so far
        new_weights = before[:, :0]
        settled = []
        for start, rule in zip(range(0, x.shape[0], self.block), rules):
            rows = slice(start, start + self.block)
            count = new_vectors.shape[0]
            candidates = torch.cat([new_vectors, x[rows]])
            gram = self.kernel.gram(candidates, candidates[count:]).add_(self._bias)
            before_block = before[:, rows].addmm(new_weights, gram[:count])
            updates, scores = self._settle(before_block, gram[count:], rule)
            settled.append((updates, scores))
            new_weights = torch.cat([new_weights, updates], dim=1)
            kept = _moved(new_weights)
            new_vectors = candidates.index_select(0, kept)
            new_weights = new_weights.index_select(1, kept)
        updates, scores = (torch.cat(parts, dim=1) for parts in zip(*settled))
        return updates, scores, kernel_values

    def _in_float64(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        """Returns a span's updates and scores."""
        updates, scores, _ = self._settle_span(x.double(), signs)
        require(scores.isfinite().all(), overflow(self.kernel.degree))
        return updates, scores

    def _in_float32(self, x: Tensor, signs: Tensor, sensitivity: float) -> tuple[Tensor, Tensor] | None:
        """Returns a span's updates and scores, or None where float32 will not do.

        Rows that rounding could turn are checked in float64.
        """
        if self.settings.update != "all" or self.settings.epochs > 1 or self._trust <= 0:
            return None
        updates, scores, kernel_values = self._settle_span(x, signs)
        # Rounding grows with the kernel values in a score. Within the span, K(x, v)² ≤ K(x, x) K(v, v) stands in.
        moved = _moved(updates)
        diagonal = self.kernel.diagonal(squared_norms(x))
        size = (squared_norms(kernel_values) + diagonal * diagonal[moved].sum()).sqrt_()
        doubt = ROUNDING * (sensitivity * size + 8 * self._bias) + 1e-20
        from_margin = (scores * signs).sub_(self._margin).abs_().amin(dim=0)
        leaders = (scores + doubt).ge_(scores.amax(dim=0)).sum(dim=0)
        unsure = ((from_margin > doubt) & (leaders == 1)).logical_not_().nonzero()[:, 0]
        if len(unsure):
            exact = self._rescored(x, unsure, moved, updates)
            exact_updates = self._rule(signs[:, unsure].double())(exact)
            if not ((exact_updates == updates[:, unsure]) & scores[:, unsure].isfinite()).all():
                self._trust -= 1
                return None
            scores = scores.double().index_copy_(1, unsure, exact)
        self._trust += 1 if len(unsure) < len(x) / 2 else -1
        return updates, scores

    def _rescored(self, x: Tensor, rows: Tensor, moved: Tensor, updates: Tensor) -> Tensor:
        """Scores some `rows` of a span in float64, each after the updates of the `moved` rows that come before it."""
        precise = x[rows].double()
        before = self._scores(self.kernel.gram(precise, self.vectors[: self.size].double()))
        within = self.kernel.gram(x[moved].double(), precise).add_(self._bias) * (moved[:, None] < rows)
        return before.addmm(updates[:, moved].double(), within)

    def _projected(self, x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns a block's updates, its scores and its projection onto the vectors, once the budget is spent.

        Each row then stands for its nearest combination of the vectors.
        """
        vectors = self.vectors[: self.size].double()
        if self._inverse is None:
            self._inverse = torch.linalg.pinv(self.kernel.gram(vectors, vectors), rtol=1e-10, hermitian=True)
        kernel_values = self.kernel.gram(x.double(), vectors)
        projection = kernel_values @ self._inverse
        gram = projection @ kernel_values.T + self._bias
        updates, scores = self._settle(self._scores(kernel_values), gram, self._rule(signs.double()))
        return updates, scores, projection

    def _slots(self, x: Tensor, row_ids: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Keeps the new ones among the `rows` as vectors, until the budget is spent.

        Returns places in `weights`, and the row whose update goes to each.
        """
        start = self.size
        new_rows = rows
        old_rows = old_slots = rows[:0]  # of those that an earlier epoch made vectors
        if self.settings.epochs > 1 and start:
            known, place = (row_ids[rows, None] == self.row_ids[:start]).max(dim=1)
            new_rows = rows[~known]
            old_rows = rows[known]
            old_slots = place[known] + 1
        if self.settings.budget and len(new_rows) >= (room := self.settings.budget - start):
            new_rows = new_rows[:room]
            reached = old_rows < new_rows[-1]
            old_rows = old_rows[reached]
            old_slots = old_slots[reached]
        self.size += len(new_rows)
        self._reserve(self.size)
        torch.index_select(x, 0, new_rows, out=self.vectors[start : self.size])
        torch.index_select(row_ids, 0, new_rows, out=self.row_ids[start : self.size])
        new_slots = torch.arange(start + 1, self.size + 1, device=x.device)
        return torch.cat([old_slots, new_slots]), torch.cat([old_rows, new_rows])

    def _reserve(self, vectors: int) -> None:
        """Grows the arrays, unless they have room for so many vectors."""
        if vectors > len(self.vectors):
            extra = vectors + SPARE_VECTORS
            self.vectors = F.pad(self.vectors, (0, 0, 0, extra))
            self.weights = F.pad(self.weights, (0, 0, 0, extra))
            self.lag = F.pad(self.lag, (0, 0, 0, extra))
            self.row_ids = F.pad(self.row_ids, (0, extra))

    def _add(self, slots: Tensor, updates: Tensor, shares: Tensor) -> None:
        """Adds the updates to the weights. `shares` has one row number for each slot, or is a rows × slots matrix."""
        totals = [(self.weights, updates)]
        if self.settings.average:
            steps = torch.arange(self.seen, self.seen + updates.shape[1], device=updates.device)
            totals.append((self.lag, updates * steps))
        for total, change in totals:
            by_slot = change[:, shares] if shares.dim() == 1 else change @ shares
            total.index_put_((slots,), by_slot.T, accumulate=True)
            if self.settings.bias:
                total[0].add_(change.sum(dim=1))

    def _split(self) -> None:
        """Copies each machine whose own vectors form two clusters. Each copy then learns from the nearer rows."""
        for machine, owner in enumerate(self.owners.tolist()):
            positives = self.vectors[: self.size][self.weights[1 : self.size + 1, machine] > 0].double()
            if len(positives) < SPLIT_VECTORS or int((self.owners == owner).sum()) >= self.settings.subclasses:
                continue
            centres = k_means(positives, 2)
            variance_within = torch.cdist(positives, centres).amin(dim=1).square().mean()
            if variance_within < (1 - self.settings.spread) * positives.var(dim=0, correction=0).sum():
                self.centres[machine] = centres[0].float()
                self.centres = torch.cat([self.centres, centres[1:].float()])
                self.owners = F.pad(self.owners, (0, 1), value=owner)
                self.weights = torch.cat([self.weights, self.weights[:, machine, None]], dim=1)
                self.lag = torch.cat([self.lag, self.lag[:, machine, None]], dim=1)

    def support(self) -> list[int]:
        """Returns the ids of the rows that are vectors."""
        return self.row_ids[: self.size].tolist()

    def mistakes(self) -> list[int]:
        """Returns the places, among all the rows seen, of those that were classified wrongly as they arrived."""
        return torch.cat(self._wrong).nonzero()[:, 0].tolist()

    def stage(self) -> tuple[Stage, int, int]:
        """Returns the model, the number of its support vectors, and that number summed over the machines."""
        weights = (self.weights - self.lag / self.seen)[: self.size + 1]
        coefficients = weights[1:].T
        stage = self.kernel.machine(self.vectors[: self.size], coefficients, weights[0] if self.settings.bias else None)
        if len(self.owners) > self.classes:
            groups = [(self.owners == k).nonzero()[:, 0].tolist() for k in range(self.classes)]
            most = max(map(len, groups))
            padded = torch.tensor([(group * most)[:most] for group in groups], device=weights.device)
            stage = Chain([stage, Select(padded.flatten()), Maxima(self.classes, most)])
        return stage, self.size, int((coefficients != 0).sum())


def _by_own_sign(highest: Tensor, others: Tensor, scores: Tensor) -> Tensor:
    return torch.le(scores, highest, out=torch.empty_like(others)).sub_(others)


def _moved(updates: Tensor) -> Tensor:
    """Returns the numbers of the rows that update any machine."""
    return updates.abs().sum(dim=0).nonzero()[:, 0]
