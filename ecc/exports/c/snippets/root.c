/* The square root, rounded down, found a bit at a time. */
static uint32_t square_root(uint32_t square)
{
    uint32_t root = 0;
    for (uint32_t bit = 1UL << 15; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= square) root += bit;
    return root;
}
