"""What an AVR needs of large tables: no array may have over 32,767 bytes, and all must lie in its first 64 kB."""

import re
from collections.abc import Iterable, Sequence

LARGEST_ARRAY = 2**15 - 1
MOST_BYTES = 64_000  # of tables. The rest of the 65,536 is left for the vectors and for other code's tables.
IF_AVR = "#if defined(__AVR__)"


def piece_length(count: int, item_bytes: int, run: int) -> int:
    """Returns how many of a table's values go into one array. No `run` of values is cut in two."""
    if not LARGEST_ARRAY < count * item_bytes <= MOST_BYTES:
        return max(count, 1)
    return max(LARGEST_ARRAY // (item_bytes * run), 1) * run


def in_pieces(kind: str, name: str, pieces: Sequence[str], length: int, place: str) -> str:
    """Writes a table that is several arrays on an AVR, and one elsewhere. Its value i is `name_at(i)` on both."""
    names = [name, *(f"{name}_part_{number}" for number in range(2, len(pieces) + 1))]
    lines = [
        "/* An AVR holds this table in pieces. */",
        f"static const {kind} {name}[] {place} = {{",
        f"    {pieces[0]},",
    ]
    for piece_name, values in zip(names[1:], pieces[1:]):
        lines += [IF_AVR, "};", f"static const {kind} {piece_name}[] IN_ROM = {{", "#endif", f"    {values},"]
    *earlier, last = (f"{piece_name} + ((i) - {number * length}L)" for number, piece_name in enumerate(names))
    choices = "".join(f"(i) < {number * length}L ? {pointer} : " for number, pointer in enumerate(earlier, start=1))
    on_avr = f"#define {name}_at(i) (*({choices}{last}))"
    return "\n".join([*lines, "};", IF_AVR, on_avr, "#else", f"#define {name}_at(i) {name}[i]", "#endif"])


def reading_pieces(code: str, tables: Iterable[str]) -> str:
    """Turns each ROM(table[i]) of these tables into ROM(table_at(i))."""
    for name in tables:
        while opening := re.search(rf"ROM\({name}\[", code):
            closing = _closing_bracket(code, opening.end())
            index = code[opening.end() : closing]
            code = f"{code[: opening.start()]}ROM({name}_at({index}){code[closing + 1 :]}"
    return code


def _closing_bracket(code: str, start: int) -> int:
    depth = 1
    place = start - 1
    while depth:
        place += 1
        depth += {"[": 1, "]": -1}.get(code[place], 0)
    return place


def refusal(table_bytes: int) -> list[str]:
    """Stops the build for an AVR where the tables lie beyond its reach, since it would read other bytes in silence."""
    if table_bytes <= MOST_BYTES:
        return []
    cause = (
        f"The tables of this model and its self-test take {table_bytes:,} bytes, and an AVR can read {MOST_BYTES:,}. "
        "Use a smaller model, fewer bits, or a 32-bit chip."
    )
    return [f'{IF_AVR}\n#error "{cause}"\n#endif']
