/* About 64 log2(x). 0 counts as 1. */
static int32_t whole_log2(uint32_t x)
{
    static const uint8_t fractions[64] IN_ROM = {
        $fractions
    };
    int32_t octaves = 31;
    for (int bits = 16; bits; bits >>= 1)
        if (!(x >> (32 - bits))) {
            x <<= bits;
            octaves -= bits;
        }
    return 64 * octaves + ROM(fractions[x >> 25 & 63]);
}
