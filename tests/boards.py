"""Whole firmwares, with start-up code, for boards that other emulators run."""

import re
import subprocess
from pathlib import Path

import numpy as np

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
# Its inputs come after the model's tables, and may lie beyond the first 64 kB.
AVR_ANSWERS = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdlib.h>
#include "model.h"
__asm__(".section .text.inputs, \\"ax\\"\\ninputs: .incbin \\"inputs\\"\\n.balign 2\\n.text");
extern const char inputs[];
static void put(char letter) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = letter; }
static void print(long number) {
    char digits[12];
    put('<');
    for (const char *digit = ltoa(number, digits, 10); *digit; digit++) put(*digit);
    put('>'), put('\\n');
}
int main(void) {
    static INPUT input[WIDTH];
    uint32_t place = pgm_get_far_address(inputs);
    UCSR0B = 1 << TXEN0;
    for (long row = 0; row < ROWS; row++) {
        int32_t scores[ECC_N_CLASSES];
        for (unsigned i = 0; i < sizeof input; i++) ((char *)input)[i] = pgm_read_byte_far(place++);
        STEP
        (void)scores;
    }
    cli();
    sleep_enable();
    sleep_cpu();
}
"""
_EACH_SCORE = "for (int k = 0; k < ECC_N_CLASSES; k++) print(scores[k]);"
AVR_STEPS = {
    "predict": "print(ecc_predict(input));",
    "predict_int": "print(ecc_predict_int(input));",
    "scores_int": f"ecc_scores_int(input, scores); {_EACH_SCORE}",
    "push_int": "int answer = ecc_push_int(input); if (answer != ECC_WAITING) print(answer);",
    "push_scores_int": f"if (ecc_push_scores_int(input, scores)) {_EACH_SCORE}",
}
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


def avr_answers(folder, files, rows, *functions, chip="atmega2560"):
    """What these functions give for each row in turn, in one flat list, on an AVR in simavr."""
    main = AVR_ANSWERS.replace("STEP", " ".join(AVR_STEPS[name] for name in functions))
    for name, text in (files | {"main.c": main}).items():
        Path(folder, name).write_text(text)
    np.ascontiguousarray(rows).tofile(Path(folder, "inputs"))
    kind = "float" if rows.dtype == np.float32 else "ecc_input_t"
    options = [f"-mmcu={chip}", f"-DINPUT={kind}", f"-DROWS={len(rows)}", f"-DWIDTH={rows.shape[1]}", *SMALL]
    warnings = ["-Wall", "-Wextra", "-Werror"]
    output_of("avr-gcc", *options, *warnings, "model.c", "main.c", "-lm", "-o", "board", folder=folder)
    printed = output_of("simavr", "-m", chip, "-f", "16000000", "board", folder=folder)
    return [*map(int, re.findall(r"<(-?\d+)>", printed))]
