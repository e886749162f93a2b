_target_: ecc.learners.Logistic
prune: 0.0  # share of the dense weights to remove
epochs: 60
max_steps: 20000
batch: 128
lr: 0.01
weight_decay: 0.05
smoothing: 0.0
