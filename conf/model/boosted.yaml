_target_: ecc.learners.Boosted
rounds: 50
lr: 0.2
lead: null  # stop once the top logit leads by this
every: 2    # rounds between exit tests
depth: null
leaves: 16
min_leaf: 5
