"""C that rescales an integer sum and stores it."""

from dataclasses import dataclass

from ecc.exports.c.products import Store, by_plane
from ecc.exports.c.text import snippet, times
from ecc.exports.c.writer import CType, Writer
from ecc.stages.integer import FineRescale, Rescale
from ecc.stages.integer.pointwise import AnyRescale


def kind_after(rescale: AnyRescale | None) -> CType:
    """Returns the type of sums once they are rescaled."""
    return CType.LONG if rescale is None else CType.holding(rescale.low, rescale.high)


@dataclass(frozen=True)
class Rescaling:
    """The `statements` that rescale `value`, and the expression for each constant that they name in braces."""

    statements: list[str]
    constants: dict[str, str]  # with {j} for the number of the plane
    kind: CType

    @classmethod
    def of(cls, c: Writer, rescale: AnyRescale | None) -> "Rescaling":
        """Adds the tables of its constants."""
        if rescale is None:
            return cls([], {}, CType.LONG)
        if isinstance(rescale, FineRescale):
            c.helper(snippet("high_word.c"))
            names = "bias", "multiplier", "shift"
            statements = _fine(rescale)
        else:
            names = "multiplier", "offset", "shift"
            statements = _plain(rescale)
        constants = {name: by_plane(c, name, getattr(rescale, name), "{j}") for name in names}
        return cls([*statements, *_clamping(rescale.low, rescale.high)], constants, kind_after(rescale))

    def stored(self, total: str, j: str, place: str) -> str:
        """Returns statements that put the rescaled `total` of plane `j` into `out[place]`."""
        return self._stored(total, place, {name: constant.format(j=j) for name, constant in self.constants.items()})

    def loaded(self, j: str) -> list[str]:
        """Returns statements that read plane `j`'s constants, once for all its sums that are then stored."""
        return [f"const int32_t {name} = {constant.format(j=j)};" for name, constant in self.constants.items()]

    def stored_after_loading(self, total: str, place: str) -> str:
        return self._stored(total, place, {name: name for name in self.constants})

    def _stored(self, total: str, place: str, constants: dict[str, str]) -> str:
        lines = [statement.format(**constants) for statement in self.statements]
        return "\n".join([f"int32_t value = {total};", *lines, f"out[{place}] = ({self.kind})value;"])


def integer_store(c: Writer, rescale: AnyRescale | None, stride: int = 1, index: str = "") -> Store:
    """Returns a store that rescales a sum and puts it in `out[index]`, by default at its number times `stride`."""
    rescaling = Rescaling.of(c, rescale)
    return lambda total, j: rescaling.stored(total, j, index.format(j=f"({j})") if index else times(j, stride))


def _plain(rescale: Rescale) -> list[str]:
    value = f"(value >> {rescale.drop})" if rescale.drop else "value"
    return [
        *([] if rescale.reach is None else _clamping(-rescale.reach, rescale.reach)),
        f"value = ({value} * {{multiplier}} + {{offset}}) >> {{shift}};",
    ]


def _fine(rescale: FineRescale) -> list[str]:
    value = f"(value + {{bias}}) * {2**rescale.lift}L" if rescale.lift else "value + {bias}"
    return [
        f"value = high_word({value}, {{multiplier}}) >> {{shift}};",
        f"value = (value + {2 * rescale.zero + 1}) >> 1;",
    ]


def _clamping(low: int, high: int) -> list[str]:
    return [f"if (value < {low}) value = {low};", f"if (value > {high}) value = {high};"]
