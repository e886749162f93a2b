# 32-bit RISC-V with a multiplier, timed as the Ibex core. Floats are done in software.
core: rv32imc
compiler: riscv64-unknown-elf-gcc
flags: [-march=rv32imc, -mabi=ilp32, -Os]
clock: 100000000  # cycles a second
flash: null       # bytes that the model may take
ram: null
