_target_: ecc.learners.Mahalanobis
sigma: auto
width: 1.0  # multiplies sigma
scales: null  # one for each feature; by default its training deviation
floor: 0.5    # the least deviation, as a share of the mean one
