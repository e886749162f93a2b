_target_: ecc.learners.LeNet
epochs: 20
max_steps: 20000
batch: 256
lr: 0.03
weight_decay: 0.45
smoothing: 0.05
