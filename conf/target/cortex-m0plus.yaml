# Arm's smallest core, as in the SAMD21, the STM32G0 and the RP2040. Floats are done in software.
core: cortex-m0plus
compiler: arm-none-eabi-gcc
flags: [-mcpu=cortex-m0plus, -mthumb, -mfloat-abi=soft, -Os]
clock: 48000000  # cycles a second
flash: null      # bytes that the model may take
ram: null
