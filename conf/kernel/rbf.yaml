_target_: ecc.learners.RBF
sigma: auto
width: 1.0  # multiplies sigma
