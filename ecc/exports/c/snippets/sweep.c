for (long t = 0; t < span; t++) sums[t] = 0;
for (; f < end; f++) {
    int32_t kernel = $kernel, threshold = $threshold, count = 0;
    /* A tap weighs 2 where its bit is set, and otherwise -1. Only those that change are added. */
    for (int tap = 0; kernel != held && tap < 9; tap++) {
        int change = (int)(3 * (kernel >> tap & 1) - (held ? 3 * (held >> tap & 1) : 1));
        if (change) $add_tap(sums, span, x, start + (tap - 4) * dilation, fill, differenced, change);
    }
    held = kernel;
    for (long t = 0; t < span; t++) count += sums[t] > threshold;
    out[f] = ($count_type)count;
}
