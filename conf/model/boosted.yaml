_target_: ecc.learners.Boosted
rounds: 50
lr: 0.2
lead: null  # stop once the top logit leads by this
every: 2    # rounds between exit tests
depth: null
leaves: 16
min_leaf: 5
bins: 255             # the most thresholds a column
l2: 1.0               # shrinks the values of small leaves
split_features: 0.3   # share tried at each split
tree_features: 1.0    # share that each tree may use
category_sets: true   # false splits off one category at a time
subsample: 1.0        # share of the rows that each round sees
random_splits: false  # try one random threshold a column
thrift: 0.0           # with data.costs, how much a split must gain to read another column
