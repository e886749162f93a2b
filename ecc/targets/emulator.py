"""Running a firmware's functions in unicorn, and counting what they take."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import unicorn
from unicorn import arm_const, riscv_const

from ecc.errors import EccError
from ecc.targets import compiler
from ecc.targets.cores import CORES
from ecc.targets.firmware import Firmware
from ecc.targets.parts import BORROWED, Extra, Part, Parts

# The memory map is that of firmware.ld.
FLASH = 0x0800_0000
RAM = 0x2000_0000
SIZE = 2**24  # of each region
RETURN = FLASH + SIZE - 16  # a call is over when it comes back to here
STACK_TOP = RAM + SIZE
STACK_BYTES = 2**22
INPUT = RAM + SIZE  # this and the output are the caller's
OUTPUT = RAM + 2 * SIZE
SPARE_HALFWORDS = 8  # in the counter's tables, after the start of the last instruction
PAINT = b"\xa5\xc3\x96\x5a"
CALLER = -1  # in place of a payer: whoever called this code pays for it


class Counter(ctypes.Structure):
    """Running totals of instructions, and of the `cycles` of each payer.

    Its tables have an entry for each halfword of flash: the totals of the code before it, who pays for it, and where
    that payer's stretch of code ends.
    """

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("instructions", "end", "start", "taken", "payer")),
        *(
            (name, ctypes.POINTER(ctypes.c_int64))
            for name in ("instructions_before", "cycles_before", "payers", "stretch_ends", "cycles")
        ),
    ]

    @classmethod
    def of(cls, firmware: Firmware, payers: Sequence[int], cycles: np.ndarray) -> "Counter":
        """Returns a counter for the firmware. `payers` has a place in `cycles` for each instruction."""
        core = CORES[firmware.target.core]
        code = firmware.code
        starts = np.array([(instruction.address - FLASH) // 2 for instruction in code])
        halfwords = np.arange(starts[-1] + SPARE_HALFWORDS)

        instructions = np.zeros(len(halfwords), dtype=np.int64)
        instructions[starts + 1] = 1
        durations = np.zeros_like(instructions)
        durations[starts + 1] = [core.cycles(this, last) for last, this in zip([code[-1], *code], code)]

        by_halfword = np.array(payers, dtype=np.int64)[np.searchsorted(starts, halfwords, side="right") - 1]
        changes = np.append(np.flatnonzero(np.diff(by_halfword)) + 1, len(halfwords)).astype(np.int64)
        stretch_ends = changes[np.searchsorted(changes, halfwords, side="right")]
        tables = instructions.cumsum(), durations.cumsum(), by_halfword, stretch_ends, cycles
        return cls(0, 0, FLASH, core.taken, 0, *map(np.ctypeslib.as_ctypes, tables))

    def count(self, engine: unicorn.Uc, address: int, size: int, _: object) -> None:
        """Adds a block of code that is about to run. counter.c does the same, and is much quicker."""
        first = (address - FLASH) // 2
        end = first + size // 2
        self.instructions += self.instructions_before[end] - self.instructions_before[first]
        if first != self.end:
            self.cycles[self.payer] += self.taken
        self.end: int = end
        while first < end:
            stop = min(self.stretch_ends[first], end)
            if self.payers[first] != CALLER:
                self.payer: int = self.payers[first]
            self.cycles[self.payer] += self.cycles_before[stop] - self.cycles_before[first]
            first = stop


@cache
def _compiled_counter() -> ctypes.CDLL | None:
    if compiler.obstacle():
        return None
    with TemporaryDirectory(prefix="ecc-", ignore_cleanup_errors=True) as scratch:
        source = Path(__file__).with_name("counter.c")
        library = Path(scratch, "counter.so")
        compiler.call([*compiler.compiler(), "-O2", "-shared", "-fPIC", source, "-o", library])
        return ctypes.CDLL(str(library))


def _count_blocks(engine: unicorn.Uc, counter: Counter) -> None:
    """Has the engine call the counter for each block of code.

    Unicorn's public interface takes only Python hooks, so the compiled one goes in by its private handle.
    """
    if (library := _compiled_counter()) is None:
        engine.hook_add(unicorn.UC_HOOK_BLOCK, counter.count)
        return
    from unicorn.unicorn_py3.unicorn import uclib

    hook = ctypes.c_size_t()
    function = ctypes.cast(library.count, ctypes.c_void_p)
    data = ctypes.byref(counter)
    everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)  # a range that ends before it starts
    if status := uclib.uc_hook_add(engine._uch, ctypes.byref(hook), unicorn.UC_HOOK_BLOCK, function, data, *everywhere):
        raise unicorn.UcError(status)


@dataclass(frozen=True)
class Call:
    """What one call of a firmware's function returned, and what it took."""

    result: int
    instructions: int
    cycles: int
    cycles_by_part: dict[Part, int]


class Chip:
    """A core with a firmware in its memory, and its stack painted."""

    def __init__(self, firmware: Firmware, parts: Parts | None = None) -> None:
        parts = parts or Parts()
        self.firmware = firmware
        self._parts = parts.all
        self._cycles = np.zeros(len(self._parts), dtype=np.int64)
        places = {part: CALLER if part in BORROWED else place for place, part in enumerate(self._parts)}
        self._counter = Counter.of(firmware, [places[part] for part in parts.of_code(firmware)], self._cycles)
        # The registers are those of the first two arguments, the stack and the return address.
        if model := CORES[firmware.target.core].arm_model:
            self._engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            self._return_address = RETURN | 1  # the lowest bit keeps it in Thumb mode
            self._engine.ctl_set_cpu_model(getattr(arm_const, model))
            self._registers = [getattr(arm_const, f"UC_ARM_REG_{name}") for name in ("R0", "R1", "SP", "LR")]
        else:
            self._engine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            self._return_address = RETURN
            self._registers = [getattr(riscv_const, f"UC_RISCV_REG_{name}") for name in ("A0", "A1", "SP", "RA")]
        self._engine.mem_map(FLASH, SIZE, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._engine.mem_map(RAM, 3 * SIZE, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for address, content in firmware.memory.items():
            self._engine.mem_write(address, content)
        self._engine.mem_write(STACK_TOP - STACK_BYTES, PAINT * (STACK_BYTES // len(PAINT)))
        _count_blocks(self._engine, self._counter)

    def call(self, function: str, row: np.ndarray) -> Call:
        """Calls `function(row, output)`."""
        engine = self._engine
        counter = self._counter
        engine.mem_write(INPUT, row.tobytes())
        for register, value in zip(self._registers, (INPUT, OUTPUT, STACK_TOP, self._return_address)):
            engine.reg_write(register, value)
        self._cycles[:] = 0
        counter.instructions = 0
        counter.payer = self._parts.index(Extra.GLUE)
        counter.end = -1  # the jump in stands for the jump back
        try:
            engine.emu_start(self.firmware.functions[function], RETURN)
        except unicorn.UcError as error:
            target = self.firmware.target
            raise EccError(f"The emulated {target.core} stopped: {error}. Do the target's flags suit it?") from None
        result = ctypes.c_int32(engine.reg_read(self._registers[0])).value
        cycles = self._cycles.tolist()
        return Call(result, counter.instructions, sum(cycles), dict(zip(self._parts, cycles)))

    def output(self, kind: type, count: int) -> np.ndarray:
        """Returns the 32-bit values that the last call wrote."""
        return np.frombuffer(self._engine.mem_read(OUTPUT, 4 * count), dtype=kind)

    def painted_stack(self) -> int:
        """Returns how many bytes deep any call so far has written."""
        words = np.frombuffer(self._engine.mem_read(STACK_TOP - STACK_BYTES, STACK_BYTES), dtype=np.uint32)
        written = np.flatnonzero(words != np.frombuffer(PAINT, dtype=np.uint32))
        return STACK_BYTES - 4 * int(written[0]) if len(written) else 0
