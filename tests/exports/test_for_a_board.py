"""Exporting for a board: its room, its PlatformIO project, the self-test's cycles, and calibrating by them."""

import configparser
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from boards import SMALL, output_of
from recordings import machine_log
from support import STRICT_C, configured, needs, needs_arm, needs_riscv

import ecc
from ecc import learners as L
from ecc.exports import checking
from ecc.exports.c import building, packaging
from ecc.exports.c.self_testing import SelfTest, row_bytes
from ecc.exports.correcting import estimated_cycles
from ecc.scores.rule import Rule
from ecc.scores.trigger import Trigger
from ecc.targets.target import Target

AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <stdio.h>
#include "model.h"
static int put(char letter, FILE *file) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = letter; return 0; }
static FILE uart = FDEV_SETUP_STREAM(put, NULL, _FDEV_SETUP_WRITE);
int main(void) {
    UCSR0B = 1 << TXEN0;
    fprintf(&uart, "<%d %lu>\\n", ecc_self_test(), ecc_self_test_cycles());
    cli();
    sleep_enable();
    sleep_cpu();
}
"""
ARM_SCRIPT = """
MEMORY { flash : ORIGIN = 0, LENGTH = 256K  ram : ORIGIN = 0x20000000, LENGTH = 16K }
SECTIONS { .text : { KEEP(*(.vectors)) *(.text* .rodata*) } > flash  .bss : { *(.bss*) } > ram }
"""
ARM_MAIN = """
#include "model.h"
static void host(int operation, const void *argument) {
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
static void print(unsigned long number) {
    char letter = '0' + number % 10;
    if (number > 9) print(number / 10);
    host(3, &letter);
}
void reset(void) {
    print(ecc_self_test_cycles());
    host(0x18, (void *)0x20026);
}
__attribute__((section(".vectors"))) const void *const vectors[] = {(void *)0x20004000, (void *)reset};
"""
ARDUINO_PLACES = ["-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def digits(store):
    return ecc.run(L.Integer(L.LDC()), ecc.data.digits(per_class=20), store=store)


@pytest.fixture(scope="module")
def log(store):
    machine_log().to_csv(store / "log.csv", index=False)
    return ecc.data.signal(store / "log.csv", "state", window=64, hop=24, group="machine", rate=80)


@pytest.fixture(scope="module")
def machine(log, store):
    return ecc.run(configured(model="ldc", features="statistics", arithmetic="int"), log, store=store)


def rows_of(model):
    return checking.rows_to_check(model)[0]


def write(files, folder):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def options_of(text):
    project = configparser.ConfigParser()
    project.read_string(text)
    (environment,) = (section for section in project.sections() if section.startswith("env:"))
    return environment, dict(project[environment])


@needs_arm
def test_the_judged_boards_project_is_written_beside_cmakes_and_the_users_changes_are_kept(digits, tmp_path):
    decision = ecc.choose([digits], target="rp2040")
    names = [file.name for file in ecc.export(decision, out=tmp_path, check=False).files]
    assert names == ["model.c", "model.h", "selftest.c", "CMakeLists.txt", "platformio.ini", "sketch.cpp"]
    environment, options = options_of((tmp_path / "platformio.ini").read_text())
    assert (environment, options["platform"], options["board"]) == ("env:rp2040", "raspberrypi", "pico")
    assert options["build_src_filter"] == "+<model.c> +<selftest.c> +<sketch.cpp>"
    assert "-Os" in options["build_src_flags"] and "-mcpu" not in options["build_src_flags"]

    (tmp_path / "sketch.cpp").write_text(mine := (tmp_path / "sketch.cpp").read_text().partition("\n")[2])
    with pytest.warns(UserWarning, match="sketch.cpp is not ours"):
        ecc.export(decision, "platformio", tmp_path, check=False)
    assert (tmp_path / "sketch.cpp").read_text() == mine


def test_platformio_needs_a_board(digits, tmp_path):
    for target in (None, "cortex-m4f"):
        with pytest.raises(ecc.EccError, match="format=platformio needs a board"):
            ecc.export(digits, "platformio", tmp_path, target=target)


def test_a_boards_own_text_stays_text_in_its_project():
    given = {"platform": "a", "board": "b", "lib_deps": "Wire\n[env:other]\nboard = c", "framework": "mbed"}
    target = Target.of({"core": "avr", "name": "My board]\n[x", "platformio": given})
    environment, options = options_of(building.platformio_ini(["model.c"], "ecc", target))
    assert environment == "env:my_board___x" and given.items() <= options.items()


@needs_arm
def test_export_says_what_the_reserve_leaves_and_the_self_test_takes_only_spare_flash(digits, tmp_path):
    flash = ecc.choose([digits], target="samd21", cost="flash").choice.flash

    def export(spare):
        board = Target.of("samd21").changed(flash=flash + 1000 + spare, reserve_flash=1000)
        ecc.export(digits, out=tmp_path, target=board, layout="small", check=False)
        return int(re.search(r"TEST_ROWS (\d+)", (tmp_path / "selftest.c").read_text())[1])

    assert export(spare=3 * row_bytes(ecc.load(digits))) == 3
    with pytest.warns(UserWarning, match="fits samd21, but leaves 0 bytes of flash"):
        assert export(spare=0) == 1
    shortage = rf"needs {flash:,.0f} bytes of flash, and {flash - 1:,.0f} are left.* target.reserve_flash to 999"
    with pytest.warns(UserWarning, match=f"does not fit samd21: it {shortage}"):
        export(spare=-1)


@needs("c++")
@pytest.mark.parametrize("arithmetic", ["float", "int"])
def test_a_detectors_self_test_passes_and_finds_a_wrong_score(arithmetic, log, store, tmp_path):
    model = ecc.load(ecc.run(configured(model="ldc", features="statistics", arithmetic=arithmetic), log, store=store))
    model = replace(model, rule=Rule.of_a_stream(model.classes, Trigger(3, 2.0, 0, 5.0, 2), None))
    write(packaging.c_folder(model, "ecc", "auto", rows_of(model)), tmp_path)

    def wrong_rows():
        output_of("c++", *STRICT_C, "-DECC_SELF_TEST_MAIN", "-x", "c++", "model.c", "selftest.c", folder=tmp_path)
        return subprocess.run(tmp_path / "a.out", capture_output=True).returncode

    assert wrong_rows() == 0
    source = (tmp_path / "selftest.c").read_text()
    (tmp_path / "selftest.c").write_text(source.replace("reading[j] = ROM(", "reading[j] = 0 * ROM("))
    assert wrong_rows() >= 2
    sketch = packaging.arduino_library(model, "ecc", "auto", rows_of(model))["examples/Classify/Classify.ino"]
    assert "each event once" in sketch and "millis()" in sketch


@needs("avr-gcc", "simavr")
@pytest.mark.parametrize("name", ["digits", "machine"])
def test_an_avrs_timer_counts_the_cycles_that_we_estimate_for_the_self_test(name, request, tmp_path):
    model = ecc.load(request.getfixturevalue(name))
    write(packaging.c_folder(model, "ecc", "auto", rows_of(model)) | {"main.c": AVR_MAIN}, tmp_path)
    files = "main.c", "model.c", "selftest.c"
    output_of("avr-gcc", "-mmcu=atmega328p", *SMALL, *files, "-lm", "-o", "board", folder=tmp_path)
    printed = output_of("simavr", "-m", "atmega328p", "-f", "16000000", "board", folder=tmp_path)
    wrong, cycles = map(int, re.search(r"<(\d+) (\d+)>", printed).groups())
    assert wrong == 0
    assert cycles == pytest.approx(estimated_cycles(SelfTest.of(model, rows_of(model)), Target.of("uno")), rel=0.002)


@needs("arm-none-eabi-gcc", "qemu-system-arm")
@pytest.mark.parametrize("board, core, hertz", [("microbit", "cortex-m0", 16e6), ("mps2-an385", "cortex-m3", 25e6)])
def test_systick_counts_a_predictions_time_in_qemu(board, core, hertz, digits, tmp_path):
    """QEMU has no DWT. With -icount, each instruction takes 2**shift ns there, so SysTick counts instructions."""
    model = ecc.load(digits)
    write(packaging.c_folder(model, "ecc", "fast", rows_of(model)) | {"main.c": ARM_MAIN, "ld": ARM_SCRIPT}, tmp_path)
    flags = [f"-mcpu={core}", "-mthumb", "-Os"]
    linking = [*SMALL, "--specs=nano.specs", "-nostartfiles", "-T", "ld"]
    output_of("arm-none-eabi-gcc", *flags, *linking, "main.c", "model.c", "selftest.c", "-o", "board", folder=tmp_path)
    quiet = ["-display", "none", "-serial", "none", "-monitor", "none", "-nic", "none", "-semihosting"]
    printed = output_of(
        "qemu-system-arm", "-M", board, *quiet, "-icount", "shift=6", "-kernel", "board", folder=tmp_path
    )
    ticks = int(re.search(r"(?m)^\d+$", printed)[0])
    instructions = ecc.choose([digits], target={"core": "cortex-m4f", "flags": flags}).choice.instructions
    assert ticks / hertz == pytest.approx(instructions * 64e-9, rel=0.02)


@needs_riscv
@pytest.mark.parametrize("board, counter", [("rv32imc", "mcycle"), ("esp32-c3", "0x7e2"), ("ch32v003", "0xe000f")])
def test_each_risc_v_chips_self_test_reads_its_own_counter(board, counter, digits, tmp_path):
    model = ecc.load(digits)
    target = Target.of(board)
    write(packaging.c_folder(model, "ecc", "auto", rows_of(model), target), tmp_path)
    flags = [*STRICT_C, *target.flags, "--specs=picolibc.specs"]
    output_of(target.compiler, *flags, "-c", "selftest.c", folder=tmp_path)
    output_of("riscv64-unknown-elf-objcopy", "-O", "binary", "-j", ".text", "selftest.o", "code", folder=tmp_path)
    listing = output_of(
        "riscv64-unknown-elf-objdump", "-D", "-b", "binary", "-m", "riscv:rv32", "code", folder=tmp_path
    )
    assert [name for name in ("mcycle", "0x7e2", "0xe000f") if name in listing] == [counter]


@needs("arduino-builder", "simavr")
def test_the_command_that_an_unos_sketch_prints_finds_our_estimate_right(cli, machine, store):
    folder = Path.cwd()
    cli("export", f"run={machine.folder}", "target=uno", "format=arduino", "out=libraries/ecc_model", "check=false")
    (folder / "build").mkdir()
    places = [
        *ARDUINO_PLACES,
        "-tools",
        "/usr/bin",
        "-libraries",
        folder / "libraries",
        "-build-path",
        folder / "build",
    ]
    # Debian's core uses DECIMAL_DIG, which its avr-gcc has only for C.
    board = ["-fqbn", "arduino:avr:uno", "-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=9"]
    output_of("arduino-builder", *places, *board, "libraries/ecc_model/examples/Classify/Classify.ino", folder=folder)
    command = ["timeout", "60", "simavr", "-m", "atmega328p", "-f", "16000000", "build/Classify.ino.elf"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as simulator:
        printed = "".join(simulator.stderr.readline() for _ in range(4))
        simulator.terminate()
    classes = "|".join(ecc.load(machine).classes)
    assert re.search(rf"(?s)Model {machine.id}.*The self-test passed.*cycles=\d+.*({classes})", printed)

    cli(*shlex.split(re.search(r"ecc (calibrate .* cycles=\d+)", printed)[1]), f"store={store}")
    # Arduino's build adds link-time optimisation, and a timer's interrupts.
    assert Target.of("outputs/target/uno.yaml").correction == pytest.approx(1, abs=0.1)


@needs_arm
def test_a_calibrated_board_has_its_cycles_corrected_once_and_all_else_as_it_was(digits, tmp_path):
    before = ecc.choose([digits], target="samd21")
    estimate = ecc.calibrate(run=before, cycles=6000, out=tmp_path).estimate
    assert estimate == pytest.approx(before.choice.cycles, rel=0.05)  # its code lies elsewhere in the cache

    board = "samd21"
    for _ in range(2):
        corrected = ecc.calibrate(run=digits, target=board, cycles=1.25 * estimate, out=tmp_path)
        board = corrected.path
        assert corrected.target.correction == 1.25 and digits.id in corrected.target.sources["correction"]
    assert corrected.target.changed(correction=1) == Target.of("samd21")
    assert ecc.choose([digits], target=board).choice.cycles == pytest.approx(1.25 * before.choice.cycles)


@needs_arm
def test_a_count_that_is_far_from_the_estimate_is_doubted(digits, tmp_path):
    with pytest.warns(UserWarning, match=f"Check that it ran model {digits.id}"):
        ecc.calibrate(run=digits, target="samd21", cycles="1M", out=tmp_path)


@pytest.mark.parametrize(
    "words, message",
    [
        ("target=uno", "Give them with cycles="),
        ("cycles=900", "was judged on no board"),
        ("target=uno cycles=0", "cycles=0 must be a number above 0"),
        ("target=uno cycles=many", "cycles=many must be a number"),
        ("target=uno cycles=900 out=mine.yaml", "mine.yaml was not written by ecc calibrate"),
    ],
)
def test_a_mistake_in_calibrating_gets_a_short_message(cli, digits, words, message):
    Path("mine.yaml").write_text("core: avr")
    assert message in cli("calibrate", f"run={digits.folder}", *words.split(), status=1)
    assert Path("mine.yaml").read_text() == "core: avr"
