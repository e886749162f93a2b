#if defined(__GNUC__)
#define RESTRICT __restrict__
#define APART __attribute__((noinline))
#define INLINE __inline__ __attribute__((always_inline))
#define ALIGNED __attribute__((aligned(4)))
#else
#define RESTRICT
#define APART
#define INLINE
#define ALIGNED
#endif

/* At -O3, GCC would unroll a short loop before vectorising it, and then vectorise far worse. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__) && !defined(__OPTIMIZE_SIZE__)
#define PRAGMA(text) _Pragma(#text)
#define KEEP_LOOP(most) PRAGMA(GCC unroll most)
#else
#define KEEP_LOOP(most)
#endif

/* Tables stay in flash. An AVR has to be told so, and reads them by instructions of their own. */
#if defined(__AVR__)
#include <avr/pgmspace.h>
#define IN_ROM PROGMEM
#define STORED(x) (__extension__({ \
    union { uint32_t bits; __typeof__(x) value; } read = { \
        sizeof(x) == 1 ? pgm_read_byte(&(x)) : sizeof(x) == 2 ? pgm_read_word(&(x)) : pgm_read_dword(&(x)) \
    }; \
    read.value; \
}))
#else
#define IN_ROM
#define STORED(x) (x)
#endif

/* A table's whole numbers are read as signed 32-bit ones. Where int has 16 bits, a uint16_t would otherwise make the
 * sum or the comparison that it is in unsigned. Taking away zero, unlike adding it, costs a float nothing. */
#define ROM(x) (STORED(x) - (int32_t)0)
