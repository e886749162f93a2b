/* The values come first, so the stages' pointer to them is also one to the whole. */
typedef struct {
    $kind values[${macro}_N_FEATURES];
    uint8_t known[${macro}_N_FEATURES];
    ${prefix}_fetch_t fetch;
    void *user;
} Lazy;

static $kind fetched(const $kind *values, long i)
{
    Lazy *row = (Lazy *)values;
    if (!row->known[i]) {
$store
        row->known[i] = 1;
    }
    return row->values[i];
}
