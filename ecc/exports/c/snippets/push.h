/* Takes the next reading: a value for each of the ${macro}_N_CHANNELS channels. After ${macro}_WINDOW readings, and then
 * after every ${macro}_HOP more, it gives ${prefix}_predict's answer for the last window. Otherwise it gives
 * ${macro}_WAITING. It keeps its state in static memory, so one program serves one stream. */
int ${prefix}_push(const float *reading);
$integer
/* The same, but it writes the window's scores and gives 1, or else gives 0. */
int ${prefix}_push_scores$suffix(const $kind *reading, $wide *scores);

/* Forgets the readings so far. Call it after a gap. */
void ${prefix}_reset(void);
