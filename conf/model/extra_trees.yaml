_target_: ecc.learners.ExtraTrees
trees: 32
lead: null            # stop once a class leads by this many votes
split_features: null  # share tried at each split; by default the square root
depth: null
leaves: null
min_leaf: 1
