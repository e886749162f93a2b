defaults:
  - /kernel@_global_.kernel: rbf
  - _self_

_target_: ecc.learners.SVC
kernel: ${kernel}
C: 10.0
pairs: false    # a machine for each two classes, in place of one for each class
virtual: false  # train again on shifted support vectors
tolerance: 0.001
max_rounds: 300
cache_mb: 1024
