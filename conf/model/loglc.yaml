_target_: ecc.learners.LogLC
penalty: 1.0  # on half the squared weights, against the summed log loss
max_steps: 200
