defaults:
  - /kernel@_global_.kernel: rbf
  - _self_

_target_: ecc.learners.Reduced
machine:
  _target_: ecc.learners.SVC
  kernel: ${kernel}
  C: 10.0
vectors: 40
epochs: 60
max_steps: 20000
batch: 128
lr: 0.01
weight_decay: 0.05
smoothing: 0.0
