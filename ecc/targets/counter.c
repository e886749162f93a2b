/* Unicorn's hook for each block of instructions. It is emulator.py's Counter.count, only much quicker. */
#include <stdint.h>

typedef struct {
    uint64_t instructions, cycles, end, start, taken;
    const uint64_t *instructions_before, *cycles_before;
} Counter;

void count(void *engine, uint64_t address, uint32_t size, Counter *counter)
{
    uint64_t first = (address - counter->start) / 2, end = first + size / 2;
    (void)engine;
    counter->instructions += counter->instructions_before[end] - counter->instructions_before[first];
    counter->cycles += counter->cycles_before[end] - counter->cycles_before[first];
    counter->cycles += address == counter->end ? 0 : counter->taken;
    counter->end = address + size;
}
