int32_t node[$walked];
int tree[$walked], walking = 0;
for (int t = 0; t < count; t++) {
    int32_t root = ROM($roots[first + t]);
    leaf[t] = -1 - root;
    node[walking] = root;
    tree[walking] = t;
    walking += root >= 0;
}
while (walking) {
    int kept = 0;
    for (int i = 0; i < walking; i++) {
        int32_t at = node[i];
        int t = tree[i];
        at = 2 * at + ($passes);
        at = ROM($branch[at]);
        leaf[t] = -1 - at;
        node[kept] = at;
        tree[kept] = t;
        kept += at >= 0;
    }
    walking = kept;
}
