_target_: ecc.learners.MLP
hidden: 32  # or a list, one for each layer
dropout: 0.0
prune: 0.0  # share of the dense weights to remove
epochs: 60
max_steps: 20000
batch: 128
lr: 0.01
weight_decay: 0.05
smoothing: 0.0
