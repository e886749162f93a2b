/* Some columns' thresholds span too many decades for even steps, so their steps grow with the value. To make input i:
 *
 *     size = |feature[i] - origin[i]| / step[i], added = 0;
 *     while (size >= 2 * octave[i] && added < $high) size /= 2, added += octave[i];
 *     input[i] = size + added, rounded and at most $high, with the sign of feature[i] - origin[i];
 */
#define ${macro}_INPUT_STEPS { \
$scale }
#define ${macro}_INPUT_ORIGINS { \
$offset }
#define ${macro}_INPUT_OCTAVES { \
$octave }
