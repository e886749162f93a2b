/* Input i stands for the feature input[i] * scale[$place] + offset[$place]. It runs from $low to $high. */
#define ${macro}_INPUT_SCALES { \
$scale }
#define ${macro}_INPUT_OFFSETS { \
$offset }
