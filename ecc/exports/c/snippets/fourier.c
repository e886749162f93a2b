/* Each pair of readings is a complex number. They go through a radix-2 transform of half the length. */
for (int span = 2, step = $half; span < $n; span *= 2, step /= 2) {
    for (int i = 0; i < $n; i += 2 * span) {
        $kind *a = z + i, *b = a + span, real = b[0], imaginary = b[1];
        b[0] = a[0] - real;
        a[0] += real;
        b[1] = a[1] - imaginary;
        a[1] += imaginary;
    }
    for (int j = 2, angle = step; j < span; j += 2, angle += step) {
        $kind cosine = ROM($sines[angle + $quarter]), sine = ROM($sines[angle]);
        for (int i = j; i < $n; i += 2 * span) {
            $kind *a = z + i, *b = a + span;
            $kind real = (b[0] * cosine + b[1] * sine$rounded;
            $kind imaginary = (b[1] * cosine - b[0] * sine$rounded;
            b[0] = a[0] - real;
            a[0] += real;
            b[1] = a[1] - imaginary;
            a[1] += imaginary;
        }
    }
}
/* The spectra of the even and the odd readings are then told apart and joined, two frequencies at a time. */
for (int k = 0; k <= $quarter; k++) {
    const $kind *a = z + 2 * k, *b = k ? z + $n - 2 * k : z;
    $kind cosine = ROM($sines[k + $quarter]), sine = ROM($sines[k]);
    $kind even_real = (a[0] + b[0])$halved, even_imaginary = (a[1] - b[1])$halved;
    $kind odd_real = (a[1] + b[1])$halved, odd_imaginary = (b[0] - a[0])$halved;
    $kind turned_real = (odd_real * cosine + odd_imaginary * sine$rounded;
    $kind turned_imaginary = (odd_imaginary * cosine - odd_real * sine$rounded;
    $kind real = (even_real + turned_real)$shortened, imaginary = (even_imaginary + turned_imaginary)$shortened;
    z[2 * k] = real * real + imaginary * imaginary;
    real = (even_real - turned_real)$shortened;
    imaginary = (turned_imaginary - even_imaginary)$shortened;
    z[$n - 2 * k] = real * real + imaginary * imaginary;
}
