# Integer models for a microcontroller, from a few hundred bytes of flash to some tens of kB. Evaluate with target=.
common: {arithmetic: int}
rounds:
  - - {model: [ldc, logistic]}
    - {model: tree, model.leaves: [8, 32, 128]}
    - {model: forest, model.trees: 16, model.leaves: [32, 128], model.lead: 5}
    - {model: mlp, model.hidden: 16}
    - {model: mlp, model.hidden: 48, bits: 4}

    - {only: tables, model: qdc}
    - {only: tables, model: boosted, model.rounds: [10, 40], model.leaves: 8, model.lead: 4}
    - {only: tables, model: mlp, model.hidden: [[32, 16], [64, 64]], model.epochs: 150}
    - {only: tables, model: protonn, model.dimensions: 8}

    - &small
      only: images
      augment: 60
      model: convnet
      model.side: 16
      model.channels: [[6, 12], [6, 12, 20]]
      model.first: 3
      model.hidden: 16
      model.epochs: 200
      model.batch: 256
      model.lr: 0.02
    - {<<: *small, model.channels: [[6, 12]], model.hidden: 40, bits: 4}
    - <<: *small
      model.side: 32
      model.channels: [[8, 20, 32, 32, 28]]
      model.strides: [[2, 2, 2, 1, 2]]
      model.first: 5
      model.hidden: [[]]
      augment: 0
      model.warps: 0.8
      model.epochs: 120
      model.max_steps: 24000
      model.max_flops: 2.0e+13
      model.smoothing: 0.05
      bits: 4
  - - {model: cascade, model.members: earlier}
