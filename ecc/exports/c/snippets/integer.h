typedef $kind ${prefix}_input_t;
${blank}${levels}

/* The same answer as ${prefix}_predict, with no floating point. Link with --gc-sections, or define ${macro}_NO_FLOAT,
 * and no float routine comes into the firmware. */
int ${prefix}_predict_int(const ${prefix}_input_t *input);

/* Times ${macro}_SCORE_UNIT, these are the scores of ${prefix}_scores. */
#define ${macro}_SCORE_UNIT $unit
void ${prefix}_scores_int(const ${prefix}_input_t *input, int32_t *scores);

/* Writes the ${macro}_N_FEATURES integers for these features. */
void ${prefix}_quantise(const float *features, ${prefix}_input_t *input);
