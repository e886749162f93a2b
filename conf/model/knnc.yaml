_target_: ecc.learners.KNN
k: 1
