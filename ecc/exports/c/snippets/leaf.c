long first = $first, at = $root;
while (at < $nodes) {
    at += first;
    at = x[ROM($feature[at])] > ROM($threshold[at]) ? ROM($right[at]) : ROM($left[at]);
}
return at - $nodes + $leaves;
