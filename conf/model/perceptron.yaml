defaults:
  - /kernel@_global_.kernel: poly
  - _self_

_target_: ecc.learners.Perceptron
kernel: ${kernel}
update: all    # all, rival or offenders
margin: 0.0
bias: true
epochs: 1
average: false
budget: null   # the most support vectors
subclasses: 1  # the most machines a class
spread: 0.1    # split where two clusters explain this share of the variance
shuffle: true
block: null    # rows scored at once, by default to suit the device; it changes only the speed
