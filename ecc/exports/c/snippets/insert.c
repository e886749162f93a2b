/* Sorts a candidate into the k nearest, in place of the last. Of equals, the earlier comes first. */
static void $name($kind *nearest, long *which, int k, $kind distance, long index)
{
    for (k--; k > 0 && (distance < nearest[k - 1] || (distance == nearest[k - 1] && index < which[k - 1])); k--) {
        nearest[k] = nearest[k - 1];
        which[k] = which[k - 1];
    }
    nearest[k] = distance;
    which[k] = index;
}
