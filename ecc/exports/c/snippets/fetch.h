/* Gives one column's value, as ${prefix}_$predict takes it. `user` is passed on. */
typedef $kind (*${prefix}_fetch_t)(int column, void *user);

/* The same answer, asking for a column only when it is needed, and at most once. It is in a file of its own. */
int ${prefix}_predict_fetch(${prefix}_fetch_t fetch, void *user);
