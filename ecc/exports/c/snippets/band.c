/* The sum may need 46 bits, so it is kept in two parts. */
uint32_t high = 0, low = 0;
int32_t level = 128 * shift - $floor;
$each_bin {
    uint32_t power = (uint32_t)$power, weight = ROM($weight[i]);
    high += weight * (power >> $half);
    low += weight * (power & $mask);
}
level += high >> $top ? whole_log2(high + (low >> $half)) + $halves : whole_log2((high << $half) + low);
$place = (uint8_t)(level < 0 ? 0 : level > 2047 ? 255 : level >> 3);
