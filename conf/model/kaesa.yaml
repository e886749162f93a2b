_target_: ecc.learners.KAESA
k: 1
sample: null  # measure the cost on only this many rows of each split
