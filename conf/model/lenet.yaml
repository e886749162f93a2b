_target_: ecc.learners.LeNet
epochs: 15
max_steps: 20000
batch: 64
lr: 0.01
weight_decay: 0.3
smoothing: 0.05
