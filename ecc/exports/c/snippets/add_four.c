/* Adds four bytes to a sum. */
static INLINE uint32_t add_four(uint32_t sum, const uint8_t *x)
{
#ifdef DUAL_MULTIPLY_ADD
    __asm__("usada8 %0, %1, %2, %0" : "+r"(sum) : "r"(word_at(x)), "r"(0));
    return sum;
#else
    return sum + x[0] + x[1] + x[2] + x[3];
#endif
}
