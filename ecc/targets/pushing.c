/* Feeds readings to a model's stream, as a firmware's own loop would. They come after their count, a word. */
#include "model.h"

int push_all(const int32_t *input)
{
    const READING *reading = (const READING *)(input + 1), *end = reading + *input * ECC_N_CHANNELS;
    int answer = ECC_WAITING;
    for (; reading != end; reading += ECC_N_CHANNELS)
        answer = PUSH(reading);
    return answer;
}
