"""Choosing an input's levels so that the thresholds of the trees that read it survive.

Even steps across a column's range put most of a long-tailed column on a few levels. Where that sends rows the wrong
way, the column gets even steps across its thresholds alone or, if those won't do, steps that grow with the value.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ecc.lowering.thresholds import BEYOND_ALL, in_values, threshold_levels
from ecc.stages import Chain, Stage
from ecc.stages.combine import Combination
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.integer import Quantise
from ecc.stages.integer.ends import EVEN
from ecc.stages.nodes import Nodes
from ecc.stages.trees import Walker

GROWING_BITS = range(13, 7, -1)  # 8 bits reach over 38 decades
WALKED_TREES = 16  # of each forest
HARMLESS_SHARE = 0.001  # of the paths through a tree, that a column may send the wrong way
HARMLESS_ROWS = 2
MUCH_BETTER = 3  # times fewer wrong turns make levels worth having that are less simple
HARMFUL_SHARE = 0.02  # so does mending this share of the paths
SMALLEST_SCALE = 2.0**-120


def for_trees(model: Stage, even: Quantise, x: Tensor) -> Quantise:
    """Gives `even`, with other levels for the columns whose thresholds it would lose. `x` is a sample of raw rows."""
    readers = _Readers()
    readers.add(list(Chain([model]).stages))
    if not readers.trees or not (readers.markers or _changes_labels(model, even, x)):
        return even
    scale = even.scale.clone()
    offset = even.offset.clone()
    bits = torch.full((len(scale),), EVEN)
    allowed = max(HARMLESS_SHARE * len(x), HARMLESS_ROWS)
    for place, column in readers.columns(x):
        usual = even.of_columns(torch.tensor([place]))
        if column.wrong_turns(usual) > allowed:
            options = [usual, *column.options(usual, readers.others)]
            turns = [column.wrong_turns(option) for option in options]
            good_enough = allowed + min(MUCH_BETTER * min(turns), min(turns) + HARMFUL_SHARE * len(x))
            best = next(option for option, wrong in zip(options, turns) if wrong <= good_enough)
            scale[place] = best.scale[0]
            offset[place] = best.offset[0]
            bits[place] = EVEN if best.bits is None else best.bits[0]
    return Quantise(scale, offset, even.low, even.high, bits if (bits < EVEN).any() else None)


def _changes_labels(model: Stage, inputs: Quantise, x: Tensor) -> bool:
    return not torch.equal(model.map(inputs.values(inputs(x))).argmax(dim=1), model.map(x).argmax(dim=1))


@dataclass(frozen=True)
class _Column:
    """A column's sample, and the tests that the sample's rows meet in it on their ways through the trees."""

    values: Tensor  # rows × 1
    thresholds: Tensor
    row: Tensor  # of each test
    threshold: Tensor  # of each test, as a place in `thresholds`
    weight: Tensor  # of each test: 1 over the number of trees that were walked beside its own
    markers: list[float]  # values that stand for a blank

    def wrong_turns(self, coding: Quantise) -> float:
        """Counts the rows that go the wrong way in an average tree."""
        return self._wrong_turns(coding, self._leads(coding))

    def _wrong_turns(self, coding: Quantise, leads: Tensor) -> float:
        wrong = (leads > 0) != (self.values[self.row, 0] > self.thresholds[self.threshold])
        levels = coding(self.values) if self.markers else None
        mistaken = [(levels == coding(torch.tensor([[marker]]))) & (self.values != marker) for marker in self.markers]
        return float(self.weight[wrong].sum()) + sum(int(rows.sum()) for rows in mistaken)

    def options(self, usual: Quantise, beside_others: bool) -> list[Quantise]:
        """Gives other levels, simplest first. `beside_others`, they must hold all that the `usual` ones do."""
        kept = torch.cat([self.thresholds[self.thresholds.abs() < BEYOND_ALL], torch.tensor(self.markers)]).double()
        if not len(kept):
            return []
        origins = self._origins(kept)
        if beside_others:
            low, high = usual.values(torch.tensor([[usual.low], [usual.high]])).flatten().tolist()
            origins = [origin for origin in origins if low <= origin <= high]
            kept = torch.cat([kept, kept.new_tensor([low, high])])
        unit = float(usual.scale) if beside_others else 1.0
        # The fewest bits have the finest steps at their origin, so they tell best where that should be.
        best_origin = min(origins, key=lambda at: self._merit(_reaching(kept, at, min(GROWING_BITS), unit, usual)))
        finest = min((_reaching(kept, best_origin, bits, unit, usual) for bits in GROWING_BITS), key=self._merit)
        return [finest] if beside_others else [*(_reaching(kept, at, EVEN, unit, usual) for at in origins), finest]

    def _origins(self, thresholds: Tensor) -> list[float]:
        """Gives the values near which steps may have to be finest."""
        known = self.values[self.values.isfinite()]
        ordered = thresholds.unique()
        closest = ordered[ordered.diff().argmin()] if len(ordered) > 1 else ordered[0]
        places: list[Tensor | float] = [0.0, known.median(), known.min(), known.max(), ordered.median(), closest]
        return list(dict.fromkeys(map(float, places)))

    def _leads(self, coding: Quantise) -> Tensor:
        """Gives the number of levels by which each tested value is above its threshold."""
        columns = torch.zeros(len(self.thresholds), dtype=torch.int64)
        limits = threshold_levels(self.thresholds, columns, coding, self.values)
        return coding(self.values)[self.row, 0] - limits[self.threshold]

    def _merit(self, coding: Quantise) -> tuple[float, float]:
        """Gives the wrong turns, and then how near values lie to their thresholds, which warns of later ones."""
        leads = self._leads(coding)
        return self._wrong_turns(coding, leads), float((self.weight / (leads - 0.5).abs()).sum())


def _reaching(values: Tensor, origin: float, bits: int, unit: float, usual: Quantise) -> Quantise:
    """Gives the finest levels about `origin` that hold the `values`, with a scale of a power of two times `unit`."""
    octaves = max(2**15 // 2**bits - 2, 0)
    widest = 0.99 * 2.0 ** min(bits + 1 + octaves, 126) if bits < EVEN else 0.99 * usual.high
    scale = max(float((values - origin).abs().max()) / widest, SMALLEST_SCALE)
    scale = unit * 2.0 ** math.ceil(math.log2(scale / unit))
    return Quantise(torch.tensor([scale]), torch.tensor([origin]), usual.low, usual.high, torch.tensor([bits]))


@dataclass
class _Readers:
    """The stages that take a model's input: `trees`, here with float thresholds, and maybe `others`."""

    trees: list[tuple[Stage, Nodes]] = field(default_factory=list)  # each with what marks its blanks
    markers: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))  # by column
    others: bool = False

    def add(self, stages: list[Stage], inputs: Quantise | None = None, marking: Stage | None = None) -> None:
        """Notes what reads the input of `stages`. `inputs` gives the levels that integer stages take."""
        match stages:
            case [Quantise() as first, *rest]:
                self.add(rest, first)
            case [MarkBlanks() as first, Walker() as trees, *_]:
                for column in first.columns.tolist():
                    self.markers[column].append(first.marker)
                self.add([trees], inputs, first.replace(levels=None))
            case [Walker() as trees, *_]:
                nodes = trees.nodes if inputs is None else in_values(trees.nodes, inputs)
                self.trees.append((marking or Chain([]), nodes))
            case [Combination() as whole, *_]:
                for member in whole.member_stages():
                    self.add(member, inputs)
            case _:
                self.others = True

    def columns(self, x: Tensor) -> Iterator[tuple[int, _Column]]:
        tests = [_tests(nodes, marking(x)) for marking, nodes in self.trees]
        cell, met, weight = (torch.cat(part) for part in zip(*tests))
        column = cell % x.shape[1]
        places, counts = column.unique(return_counts=True)
        for place, at in zip(places.tolist(), column.argsort(stable=True).split(counts.tolist())):
            every = [nodes.threshold[nodes.numeric & (nodes.feature == place)] for _, nodes in self.trees]
            thresholds = torch.cat(every).unique()
            row = cell[at] // x.shape[1]
            tested = torch.searchsorted(thresholds, met[at])
            yield place, _Column(x[:, [place]], thresholds, row, tested, weight[at], self.markers.get(place, []))


def _tests(nodes: Nodes, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Gives the cell of `x`, the threshold and the weight of each comparison of numbers in some of the trees."""
    trees = torch.randperm(len(nodes.roots), generator=torch.Generator().manual_seed(0))[:WALKED_TREES]
    cell, node = nodes.visits(x, trees)
    compared = nodes.numeric[node] & ~x.flatten()[cell].isnan()
    cell = cell[compared]
    return cell, nodes.threshold[node[compared]], torch.full((len(cell),), 1 / len(trees))
