# With a floating-point unit and a dual multiply-add, as in the nRF52840 and the STM32F4.
core: cortex-m4f
compiler: arm-none-eabi-gcc
flags: [-mcpu=cortex-m4, -mthumb, -mfloat-abi=hard, -mfpu=fpv4-sp-d16, -Os]
clock: 64000000  # cycles a second
flash: null      # bytes that the model may take
ram: null
