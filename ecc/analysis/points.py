"""Points, which are runs averaged over seeds, and their front."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ecc import measures
from ecc.errors import one_of, require
from ecc.runs.on_streams import StreamRun
from ecc.runs.record import Part, Run, last_used
from ecc.scores.intervals import Interval, share_interval, wilson
from ecc.targets.target import Target

# Beside the costs, these figures of the runs are averaged.
AVERAGED = (
    "error_train", "error_val", "error_test", "loss_val", "flops_test", "flops_fvcore", "input_cost_test",
    "support_vectors", "n_train", "cycles_per_hop", "rate",
)  # fmt: skip
_TRAINING = re.compile(
    r" (epochs|max_steps|batch|lr|weight_decay|smoothing|range|strides|first|sample|split_features|min_leaf|bins|l2|"
    r"subsample|tree_features|category_sets|thrift|dropout|frame|stride|over_time|over_image|crops|max_flops)=\S+|"
    r" (scale|sigma)=auto| random_splits| flips"
)
_TREES = re.compile(r"(?:Forest|Trees) of (\d+), ([\d,]+) nodes")
_LEAVES = re.compile(r" leaves=(\d+)")
FULL_GROWN = 0.9  # of the leaves that they may have, on average, for many trees to be named by that limit
Measured = Mapping[Any, Mapping[str, Any]]  # the figures of each run's C, by run folder
HeldOutUnits = Mapping[Part, np.ndarray | None]  # each row's group, recording or stretch of time, if it has one


@dataclass(frozen=True, eq=False)
class Point:
    """The runs that differ only in seed. Their means are its attributes: `point.flops`, `point.error_test`, …"""

    runs: tuple[Run, ...]
    values: tuple[dict[str, Any], ...]  # each run's figures
    means: dict[str, Any]
    units: HeldOutUnits
    tag: str = ""  # sets it apart from another point of the same label, such as a step that was redefined
    telling: str = ""  # settings of its training that set it apart from another point of the same name
    target: Target | None = None  # that its C was measured on
    names_target: bool = False  # it is one of several

    @classmethod
    def of(cls, runs: Sequence[Run], measured: Measured, units: HeldOutUnits | None = None) -> "Point":
        names = [*measures.costs(), *AVERAGED]
        values = []
        for run in runs:
            figures = {name: run.result.get(name) for name in names} | {**measured.get(run.folder, {})}
            values.append({name: _tidy(value) for name, value in measures.completed(run, figures).items()})
        means = {name: mean_of([figures[name] for figures in values]) for name in names}
        return cls(tuple(runs), tuple(values), means, units or units_of(runs))

    def __getattr__(self, name: str) -> Any:
        if name in AVERAGED or name in measures.costs():
            return self.means[name]
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"Point({self.label!r}, flops={self.flops}, error_val={self.error_val}, error_test={self.error_test})"

    @property
    def model(self) -> str:
        return self.runs[0].model

    @property
    def label(self) -> str:
        return self.runs[0].label + self.tag

    @property
    def name(self) -> str:
        return self.model_name + self._where

    @property
    def model_name(self) -> str:
        """Gives its label without the settings that only steer training, as far as it is then unique."""
        return self._plain_label + self.telling + self.tag

    @property
    def _where(self) -> str:
        return f" on {self.target.name}" if self.target and self.names_target else ""

    @property
    def folders(self) -> tuple[Path, ...]:
        """Tells its model from any other, whatever the board."""
        return tuple(run.folder for run in self.runs)

    @property
    def short_label(self) -> str:
        text = self._plain_label
        return (text if len(text) <= 60 else text[:59] + "…") + self.telling + self.tag + self._where

    @cached_property
    def _plain_label(self) -> str:
        label = _TRAINING.sub("", self.runs[0].label)
        return _LEAVES.sub(self._real_leaves, label, count=1) if self._real_leaves else label

    @cached_property
    def _real_leaves(self) -> str | None:
        """Says how many leaves its trees have, where that is fewer than the `leaves` that they were allowed."""
        if not (allowed := _LEAVES.search(self.runs[0].label)):
            return None
        stages = (_TREES.fullmatch(stage["stage"]) for run in self.runs for stage in run.result["stages"])
        counts = [(int(found[1]), int(found[2].replace(",", ""))) for found in stages if found]
        if len(counts) != len(self.runs):
            return None
        leaves = [nodes / trees + 1 for trees, nodes in counts]
        one_size_of_tree = len(set(counts)) == 1 and counts[0][0] == 1
        if one_size_of_tree and leaves[0] < int(allowed[1]):
            return " of 1 leaf" if leaves[0] == 1 else f" of {leaves[0]:,.0f} leaves"
        return f" leaves≈{fmean(leaves):.0f}" if fmean(leaves) < FULL_GROWN * int(allowed[1]) else None

    @property
    def training_words(self) -> list[str]:
        """Lists the settings in its label that its name leaves out."""
        label = self.runs[0].label
        allowed = [f" max_leaves={most}" for most in _LEAVES.findall(label)[:1]] if self._real_leaves else []
        return allowed + [found[0] for found in _TRAINING.finditer(label)]

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].result["settings"]

    def settings_but(self, key: str) -> str:
        """Gives a key that is equal for points that differ only in this setting."""
        return repr({name: value for name, value in self.settings.items() if name != key})

    def layout(self, run: Run) -> str | None:
        """Says how that run's C was laid out for the target."""
        return self.values[self.runs.index(run)].get("layout")

    @property
    def part(self) -> Part:
        """Names the rows that choose: validation rows or, where there are none, test rows."""
        return "val" if self.runs[0].n_val else "test"

    @property
    def error(self) -> float:
        """Gives the error on the rows that choose."""
        return self.means[f"error_{self.part}"]

    def interval(self, part: Part) -> Interval | tuple[None, None]:
        """Gives the 95% interval of its plain error, which is that of its top scores."""
        if not (rows := self.runs[0].result[f"n_{part}"]):
            return None, None
        if (units := self.units[part]) is None:
            return wilson(self.means[f"error_{part}"], rows)
        seeds = [run.scored(part) for run in self.runs]
        return share_interval(np.mean([seed.wrong for seed in seeds], axis=0), units)

    def row(self) -> dict[str, Any]:
        """Gives its line of front.csv."""
        row = {"model": self.model, "label": self.label, "n_seeds": len(self.runs), **self.means}
        row["error_val_low"], row["error_val_high"] = self.interval("val")
        row["error_test_low"], row["error_test_high"] = self.interval("test")
        return row


def units_of(runs: Iterable[Run]) -> HeldOutUnits:
    """Reads the units of a split from any of its runs that recorded them."""
    for run in runs:
        grouped = run.result["data"].get("separation", {}).get("unit", "row") not in ("row", "clip")
        if grouped or isinstance(run, StreamRun):
            return {"val": run.scored("val").units if run.n_val else None, "test": run.scored("test").units}
    return {"val": None, "test": None}


def _tidy(value: Any) -> Any:
    """Rounds a run's figure as a mean is rounded, so that a limit that admits the one admits the other."""
    return round(value, 12) if isinstance(value, float) else value


def mean_of(values: list[Any]) -> Any:
    """Returns the mean of the seeds' figures, which is unknown if any of them is."""
    if None in values:
        return None
    if len(set(values)) == 1 and isinstance(values[0], int):
        return values[0]
    return round(fmean(values), 12)  # so that equal numbers of errors give equal means however the seeds share them


def by_split(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs in sets that share validation and test rows."""
    sets: dict[str, list[Run]] = {}
    for run in runs:
        sets.setdefault(run.result["data"]["split"], []).append(run)
    return list(sets.values())


def outdated(runs: Sequence[Run], splits: Sequence[Sequence[Run]]) -> bool:
    """Tells whether the same file, under the same settings, has since given other rows."""

    def source(split: Sequence[Run]) -> list[Any]:
        return [split[0].result["data"][key] for key in ("name", "source")]

    return any(source(other) == source(runs) and last_used(other) > last_used(runs) for other in splits)


def points(runs: Iterable[Run], measured: Measured | None = None, units: HeldOutUnits | None = None) -> list[Point]:
    """Averages one split's runs over their seeds. A refit has no validation rows of its own, so it does not compete."""
    splits = by_split(run for run in runs if not run.result.get("refit_of"))
    require(splits, "There are no runs to compare.")
    require(len(splits) == 1, "These runs cannot be compared: they were measured on different rows. Pass one split's.")
    units = units or units_of(splits[0])
    averaged = [Point.of(seeds, measured or {}, units) for seeds in _seeds_of_each_model(splits[0])]
    namesakes: dict[str, list[Point]] = {}
    for point in _tagged(averaged):
        namesakes.setdefault(point.name, []).append(point)
    told_apart = (point for alike in namesakes.values() for point in _told_apart(alike))
    return sorted(told_apart, key=lambda point: point.label)


def _seeds_of_each_model(runs: list[Run]) -> Iterator[list[Run]]:
    """Yields each model's runs of its newest revision, in order of seed."""
    models: dict[str, dict[int, Run]] = {}
    for run in sorted(runs, key=lambda run: (run.seed, run.result["revision"])):
        models.setdefault(run.result["point"], {})[run.seed] = run
    for by_seed in models.values():
        newest = max(run.result["revision"] for run in by_seed.values())
        yield [run for run in by_seed.values() if run.result["revision"] == newest]


def _tagged(untagged: list[Point]) -> Iterator[Point]:
    """Adds the start of its hash to each point that shares its label with another."""
    labels = Counter(point.label for point in untagged)
    for point in untagged:
        yield replace(point, tag=f" #{point.runs[0].result['point'][:6]}") if labels[point.label] > 1 else point


def _told_apart(alike: list[Point]) -> Iterator[Point]:
    """Gives each point as few of its training's settings as make its name unique."""
    common = set.intersection(*(set(point.training_words) for point in alike))
    differing = [tuple(word for word in point.training_words if word not in common) for point in alike]
    starts = Counter(words[:length] for words in differing for length in range(len(words) + 1))
    for point, words in zip(alike, differing):
        unique_starts = (words[:length] for length in range(len(words)) if starts[words[:length]] == 1)
        yield replace(point, telling="".join(next(unique_starts, words)))


def pareto(items: Iterable[Any], cost: Callable[[Any], float | None], error: Callable[[Any], float]) -> list[Any]:
    """Keeps the items that have less error than any cheaper one, cheapest first. Those with no cost are left off."""
    kept = []
    lowest = math.inf
    for item in sorted((item for item in items if cost(item) is not None), key=lambda item: (cost(item), error(item))):
        if error(item) < lowest:
            kept.append(item)
            lowest = error(item)
    return kept


def front_of(candidates: Iterable[Point], cost: str) -> list[Point]:
    one_of("cost", cost, measures.axes())
    smoothest = sorted(candidates, key=lambda point: point.loss_val or 0)
    return pareto(smoothest, lambda point: point.means[cost], lambda point: point.error)
