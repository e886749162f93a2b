typedef struct { int leader, top, second; } Race;

/* Counts a vote for class k, and returns the leader's lead. */
static int vote(int *votes, Race *race, int k)
{
    int now = ++votes[k];
    if (k == race->leader) {
        race->top = now;
    } else {
        if (now > race->second) race->second = now;
        if (race->second > race->top) {
            race->second = race->top;
            race->top = now;
            race->leader = k;
        }
    }
    return race->top - race->second;
}
