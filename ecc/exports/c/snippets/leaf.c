long first = $first, at = $root;
while (at < $nodes) {
    at += first;
    at = $passes ? ROM($right[at]) : ROM($left[at]);
}
return at - $nodes + $leaves;
