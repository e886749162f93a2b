/* A few rows, with the answers that Python gives for them. Call ${prefix}_self_test() on the board: 0 means that it
 * agrees. Define ${macro}_SELF_TEST_MAIN for a main() that does so. The rows are from your data. */
#include "$name.h"

$prelude

$tables

int ${prefix}_self_test(void)
{
    $kind input[${macro}_N_FEATURES];
    int wrong = 0;
    for (long row = 0; row < $count; row++) {
        int differs;
        for (long i = 0; i < ${macro}_N_FEATURES; i++)
            input[i] = ROM($rows[row * ${macro}_N_FEATURES + i]);
        differs = $predict(input) != ROM($labels[row]);$scores
        wrong += differs;
    }
    return wrong;
}

#ifdef ${macro}_SELF_TEST_MAIN
/* A board may have nowhere to print. Where it has, define ${macro}_SELF_TEST_PRINTS. */
#if defined(${macro}_SELF_TEST_PRINTS) || defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#include <stdio.h>
#define PRINT(text) puts(text)
#else
#define PRINT(text)
#endif

int main(void)
{
    PRINT("Model " ${macro}_MODEL_ID);
    return ${prefix}_self_test();
}
#endif
