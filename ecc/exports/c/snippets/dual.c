/* A Cortex-M4 multiplies two pairs of 16-bit values and adds both at once. Define ${macro}_NO_DSP for plain C. */
#if defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && defined(__ARMEL__) && defined(__GNUC__) \
    && !defined(${macro}_NO_DSP)
#define DUAL_MULTIPLY_ADD
#ifdef __OPTIMIZE__
#define DUAL_BLOCKS /* They need registers that a compiler frees only when it optimises. */
#endif
typedef struct __attribute__((packed, may_alias)) { uint32_t bits; } Word;

static INLINE uint32_t word_at(const void *place)
{
    return ((const Word *)place)->bits;
}

/* Bytes 0 and 2 of a word, as its two halves. */
static INLINE uint32_t even_bytes(uint32_t word)
{
    __asm__("uxtb16 %0, %1" : "=r"(word) : "r"(word));
    return word;
}

/* Bytes 1 and 3. */
static INLINE uint32_t odd_bytes(uint32_t word)
{
    __asm__("uxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
    return word;
}

static INLINE uint32_t add_two(uint32_t sum, uint32_t a, uint32_t b)
{
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}
#endif
