/* The measurement in footnote 1 of de Ridder, Pękalska and Duin: arithmetic on blocks of random doubles that are too
 * large for any cache. Prints the seconds that an addition, a multiplication, exp and pow take. */
#define _POSIX_C_SOURCE 199309L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SIZE = 1 << 24, PASSES = 3 };

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

#define TIME(expression) do { \
    double best = INFINITY; \
    for (int pass = 0; pass < PASSES; pass++) { \
        double start = now(); \
        for (long i = 0; i < SIZE; i++) c[i] = expression; \
        sink = c[rand() % SIZE]; \
        best = fmin(best, now() - start); \
    } \
    printf("%.6g\n", best / SIZE); \
} while (0)

int main(void)
{
    double *a = malloc(SIZE * sizeof *a), *b = malloc(SIZE * sizeof *b), *c = malloc(SIZE * sizeof *c);
    volatile double sink;
    if (!a || !b || !c) return 2;
    for (long i = 0; i < SIZE; i++) {
        a[i] = c[i] = (rand() + 1.0) / RAND_MAX;
        b[i] = (rand() + 1.0) / RAND_MAX;
    }
    TIME(a[i] + b[i]);
    TIME(a[i] * b[i]);
    TIME(exp(a[i]));
    TIME(pow(a[i], b[i]));
    (void)sink;
    return 0;
}
