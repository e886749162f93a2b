_target_: ecc.learners.PCA
m: 32
