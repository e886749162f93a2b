float part[16], sum = 0;
long i = 0;
for (int j = 0; j < 16; j++)
    part[j] = 0;
for (; i + 16 <= $d; i += 16)
    for (int j = 0; j < 16; j++)
        part[j] += (a[i + j] - b[i + j]) * (a[i + j] - b[i + j]);
for (; i < $d; i++)
    sum += (a[i] - b[i]) * (a[i] - b[i]);
for (int j = 0; j < 16; j++)
    sum += part[j];
return sqrtf(sum);
