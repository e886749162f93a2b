"""Whole firmwares, with start-up code, for boards that other emulators run."""

import subprocess
from pathlib import Path

MICROBIT_SCRIPT = """
MEMORY { flash : ORIGIN = 0, LENGTH = 256K  ram : ORIGIN = 0x20000000, LENGTH = 16K }
SECTIONS { .text : { KEEP(*(.vectors)) *(.text* .rodata*) } > flash  .bss : { *(.bss*) } > ram }
"""
MICROBIT_MAIN = """
#include "model.h"
static const ecc_input_t rows[][ECC_N_FEATURES] = {%s};
static void host(int operation, const void *argument) {
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
static void print(int digit) { char letter = '0' + digit; host(3, &letter); }
void reset(void) {
    for (unsigned i = 0; i < sizeof rows / sizeof *rows; i++) print(ecc_predict_int(rows[i]));
    print(ecc_self_test());
    host(0x18, (void *)0x20026);
}
__attribute__((section(".vectors"))) const void *const vectors[] = {(void *)0x20004000, (void *)reset};
"""
AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include "model.h"
static void print(char letter) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = letter; }
int main(void) {
    UCSR0B = 1 << TXEN0;
    print('['), print('0' + ecc_self_test()), print(']'), print('\\n');
    cli();
    sleep_enable();
    sleep_cpu();
}
"""
SMALL = ["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


def output_of(*command, folder):
    done = subprocess.run([*map(str, command)], cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def on_microbit(folder, rows):
    """The label of each row, and last the self-test's count, as QEMU's micro:bit prints them."""
    Path(folder, "board.ld").write_text(MICROBIT_SCRIPT)
    Path(folder, "main.c").write_text(MICROBIT_MAIN % ",".join(f"{{{str(row)[1:-1]}}}" for row in rows.tolist()))
    options = ["-mcpu=cortex-m0", "-mthumb", *SMALL, "--specs=nano.specs", "-nostartfiles", "-T", "board.ld"]
    output_of("arm-none-eabi-gcc", *options, "main.c", "model.c", "selftest.c", "-o", "board", folder=folder)
    quiet = ["-display", "none", "-serial", "none", "-monitor", "none", "-semihosting"]
    return [*map(int, output_of("qemu-system-arm", "-M", "microbit", *quiet, "-kernel", "board", folder=folder))]


def on_avr(folder):
    """The self-test's count on an ATmega328P, whose int has 16 bits; and the bytes of RAM that its tables take."""
    Path(folder, "main.c").write_text(AVR_MAIN)
    options = ["-mmcu=atmega328p", "-Wall", "-Wextra", "-Werror", *SMALL]
    output_of("avr-gcc", *options, "main.c", "model.c", "selftest.c", "-lm", "-o", "board", folder=folder)
    _, data, bss, *_ = output_of("avr-size", "board", folder=folder).splitlines()[1].split()
    printed = output_of("simavr", "-m", "atmega328p", "-f", "16000000", "board", folder=folder)
    return int(printed.split("]")[-2][-1]), int(data) + int(bss)
