_target_: ecc.learners.LeNet
epochs: 22
max_steps: 20000
batch: 128
lr: 0.02
weight_decay: 0.3
smoothing: 0.05
