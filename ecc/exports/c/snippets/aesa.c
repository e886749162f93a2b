static float table[$n][$n], bound[$n];
static int32_t alive[$n];
static int ready;
long living = $n, next = 0;
for (long i = 0; i < $n && !ready; i++)
    for (long j = 0; j < i; j++)
        table[i][j] = table[j][i] = $distance($vectors + i * $d, $vectors + j * $d);
ready = 1;
for (long i = 0; i < $n; i++) {
    alive[i] = (int32_t)i;
    bound[i] = 0;
}
while (living) {
    long pivot = alive[next], kept = 0;
    float found = $distance(in, $vectors + pivot * $d), least = FLT_MAX, reach;
    if (found < nearest[$k - 1] || (found == nearest[$k - 1] && pivot < which[$k - 1]))
        insert(nearest, which, $k, found, pivot);
    reach = nearest[$k - 1] * $slack;
    for (long i = 0; i < living; i++) {
        float gap = fabsf(table[pivot][alive[i]] - found), lower = gap > bound[i] ? gap : bound[i];
        if (lower > reach || alive[i] == pivot) continue;
        if (lower < least || !kept) {
            least = lower;
            next = kept;
        }
        alive[kept] = alive[i];
        bound[kept++] = lower;
    }
    living = kept;
}
