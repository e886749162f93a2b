long t = 0, stop = $length - first < span ? $length - first : span;
if (differenced) {
    int32_t last = first > 0 && first <= $length ? x[first - 1] : fill;
    for (t = first < 0 ? -first : 0; t < stop; t++) {
        sums[t] += weight * ((int32_t)x[first + t] - last);
        last = x[first + t];
    }
    if (stop >= 0 && stop < span) sums[stop] += weight * (fill - last);
    return;
}
for (; t < span && first + t < 0; t++) sums[t] += weight * fill;
for (; t < stop; t++) sums[t] += weight * (int32_t)x[first + t];
for (; t < span; t++) sums[t] += weight * fill;
