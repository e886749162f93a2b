/* The upper 32 bits of a product, where b is not negative. The smallest cores make it of 16-bit halves. */
static INLINE int32_t high_word(int32_t a, int32_t b)
{
#if defined(__ARM_ARCH_6M__) || defined(__AVR__)
    uint32_t a_low = (uint16_t)a, b_low = (uint16_t)b;
    int32_t middle = (a >> 16) * (int32_t)b_low + (int32_t)(a_low * b_low >> 16);
    uint32_t crossed = a_low * (uint32_t)(b >> 16) + (uint16_t)middle;
    return (a >> 16) * (b >> 16) + (middle >> 16) + (int32_t)(crossed >> 16);
#else
    return (int32_t)((int64_t)a * b >> 32);
#endif
}
