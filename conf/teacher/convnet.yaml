# For images. The frontier experiment trains the same net, so it is not trained twice.
_target_: ecc.learners.Augmented
copies: 60
learner:
  _target_: ecc.learners.ConvNet
  channels: [16, 32, 64]
  strides: [1, 2, 2]
  first: 3
  hidden: 64
  epochs: 100
  smoothing: 0.05
