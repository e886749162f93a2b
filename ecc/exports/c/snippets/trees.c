int32_t leaf[$walked];
for (int first = 0, count; first < $trees; first += count) {
    count = $stride - first % $stride;
    if (count > $trees - first) count = $trees - first;
    if (count > $walked) count = $walked;
    $walk(in, first, count, leaf);
    for (int t = 0; t < count; t++)
        $add(out + ROM($column[first + t]), leaf[t]);
    if (first + count < $trees && (first + count) % $stride == 0) { $settled }
}
