_target_: ecc.learners.Tree
depth: null
leaves: null
min_leaf: 1
