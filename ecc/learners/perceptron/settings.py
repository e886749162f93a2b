"""The perceptron's settings."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from ecc.errors import at_least, one_of
from ecc.learners.kernels import Kernel, Poly

Update = Literal["all", "rival", "offenders"]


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
