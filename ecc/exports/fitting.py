"""What an exported model takes on its target, and whether the target has room for that."""

from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from ecc.errors import warn
from ecc.exports import on_chip
from ecc.exports.c.self_testing import row_bytes
from ecc.exports.c.writer import Layout
from ecc.exports.caching import code_digest
from ecc.io.text import count
from ecc.runs.classifier import Model
from ecc.scores.rule import Rule
from ecc.targets.firmware import MissingTool, compiler_version
from ecc.targets.target import Target

MEMORIES = {"flash": "flash", "ram": "RAM"}  # in words, by the setting's name
ALIKE = {"fast": "branches", "small": "tables", "branches": "small", "tables": "small"}  # where they give the same C


@dataclass(frozen=True)
class Fit:
    """A model's `figures` on a target, in one `layout`."""

    model: Model
    target: Target
    layout: Layout
    figures: on_chip.Figures

    @classmethod
    def of(cls, model: Model, target: Target, layout: Layout, rule: Rule | None) -> "Fit":
        """Takes the verdict's figures, or else measures. That settles a layout of "auto"."""
        figures = _as_judged(model, layout, target) or _measured(model, rule, layout, target)
        return cls(model, target, figures["layout"] or layout, figures)

    @property
    def spare_flash(self) -> float | None:
        """Returns the bytes of flash that neither the model nor the reserve takes, if the target's flash is known."""
        room = self.target.room.get("flash")
        return None if room is None else room - self.figures["flash"]

    def in_words(self) -> str:
        suffix = "" if self.model.quantiser is None else "_int"
        words = f"On {self.target.name}, predict{suffix} takes {on_chip.in_words(self.figures)}."
        if hop := self.figures.get("cycles_per_hop"):
            words += f" On a stream, push{suffix} takes about {count(hop)} cycles for each hop of readings."
        return words

    def shortages(self) -> list[str]:
        """Returns a sentence for each memory that is too small for the model, or else for its self-test."""
        sentences = [self._shortage(name) for name, room in self.target.room.items() if self.figures[name] > room]
        needed = row_bytes(self.model)
        if not sentences and self.spare_flash is not None and self.spare_flash < needed:
            sentences.append(
                f"The model fits {self.target.name}, but leaves {self.spare_flash:,} bytes of flash, and a row of its "
                f"self-test takes {needed:,}. If a firmware is too large to link, take out its calls of the self-test."
            )
        return sentences

    def _shortage(self, name: str) -> str:
        target = self.target
        needs = f"It does not fit {target.name}: it needs {self.figures[name]:,} bytes of {MEMORIES[name]}"
        total = getattr(target, name)
        reserve = getattr(target, f"reserve_{name}")
        if not reserve:
            return f"{needs}, and target.{name} is {total:,}."
        left = f"{target.room[name]:,} are left of its {total:,} after the reserve of {reserve:,} for your own program"
        remedy = f"Choose a model that fits with ecc evaluate target={target.name}"
        if self.figures[name] <= total:
            remedy += f", or lower target.reserve_{name} to {total - self.figures[name]:,}"
        return f"{needs}, and {left}. {remedy}."


def asked_layout(model: Model, layout: Layout) -> Layout:
    """Returns the layout that is asked for, or with "auto" the one that the model was judged with."""
    return cast(Layout, model.judgement.layout or "auto") if layout == "auto" else layout


def _as_judged(model: Model, layout: Layout, target: Target) -> on_chip.Figures | None:
    """Returns the figures of the verdict, unless this export or its compiler differs from what was measured."""
    judgement = model.judgement
    if not (judgement.target and judgement.on_chip and model.as_judged):
        return None
    if (
        target != Target.of(judgement.target)
        or judgement.layout not in (None, layout)
        or (layout == "fast" and not judgement.layout)
    ):
        return None
    with suppress(MissingTool):  # nothing could be measured again
        if judgement.on_chip["built_by"] != code_digest(compiler_version(target)):
            warn("ecc or the compiler has changed since this model was judged, so it was measured again.")
            return None
    return judgement.on_chip | {"layout": judgement.layout}


def _measured(model: Model, rule: Rule | None, layout: Layout, target: Target) -> on_chip.Figures:
    bench = on_chip.Bench(target, rule, compiler_version(target))
    layouts = bench.known(model.run) or bench.measure(model.run)
    as_asked = [figures for figures in layouts if figures["layout"] == layout]
    as_asked = as_asked or [figures for figures in layouts if figures["layout"] == ALIKE.get(layout)]
    return on_chip.best_layout(as_asked or layouts, target.room)
