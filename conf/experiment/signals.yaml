# A first look at a sensor log or at sound: each front end, before the models that suit it.
rounds:
  - - {model: [ldc, logistic], features: statistics, features.m: [8, 32, null]}
    - {model: [ldc, logistic], features: spectrum}
    - {model: tree, model.leaves: 16, features: statistics}
    - {model: boosted, model.rounds: 20, model.leaves: 8, features: statistics}
    - {model: mlp, model.hidden: 32, model.max_steps: 2000, features: [statistics, mfcc]}
    - &net
      model: convnet
      features: [logmel, mfcc]
      model.channels: [[24, 24, 32]]
      model.strides: [[1, 2, 2]]
      model.first: 3
      model.hidden: [[]]
      model.max_steps: 1500
    - {<<: *net, features: none, model.strides: 4, model.channels: [[8, 16]], model.over_time: mean}
