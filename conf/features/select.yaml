_target_: ecc.learners.Selection
m: 16
