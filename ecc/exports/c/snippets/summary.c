int32_t sum = 0, low = x[0], high = x[0], reach;
uint8_t shift = 0;
for (const int16_t *end = x + $n; x != end; x++) {
    sum += *x;
    if (*x < low) low = *x;
    if (*x > high) high = *x;
}
*mean = $mean(sum);
*lowest = (int16_t)low;
*highest = (int16_t)high;
reach = high * 16 - *mean > *mean - low * 16 ? high * 16 - *mean : *mean - low * 16;
while (reach >> shift >= 127) shift++;
return shift;
