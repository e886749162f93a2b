int32_t leaf[$walked];
for (int lead = 0, left = $trees, count; lead < $lead && lead <= left && left; left -= count) {
    /* No exit can come before this many more trees. */
    count = (left + 2 - lead) / 2;
    if (count > $lead - lead) count = $lead - lead;
    if (count > $walked) count = $walked;
    $walk(in, $trees - left, count, leaf);
    for (int t = 0; t < count; t++)
        lead = vote(votes, &race, (int)leaf[t]);
}
