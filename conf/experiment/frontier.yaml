# The best error at every cost, on images or tables. Sizes follow the data: `side` pools large images, copies and
# training steps are capped, and a cascade's budget is skipped where no member comes near it.
rounds:
  - - {model: [ldc, logistic]}
    - {model: [ldc, qdc], features: pca, features.m: [8, 24]}
    - {model: tree, model.leaves: [8, 32, 128]}
    - {model: svc, most_rows: 20000}

    # Images. Everything trains on the same warped copies.
    - &deep
      only: images
      augment: 60
      model: convnet
      model.channels: [[16, 32, 64]]
      model.strides: [[1, 2, 2]]
      model.first: 3
      model.hidden: 64
      model.epochs: 100
      model.smoothing: 0.05
    - {<<: *deep, model.channels: [[24, 48, 48, 96]], model.strides: [[1, 2, 1, 2]], model.hidden: 96}
    - &small
      only: images
      augment: 60
      model: convnet
      model.side: 16
      model.channels: [[12, 24, 24]]
      model.hidden: 48
      model.epochs: 200
      model.batch: 256
      model.lr: 0.02
    - &smallest {<<: *small, model.channels: [[6, 12]], model.first: 3, model.hidden: 16}
    - {<<: *small, model.channels: [[8, 16]], model.first: 3, model.hidden: 96, model.prune: 0.8}
    - &pooled {<<: *small, model.side: 8, model.channels: [[16]], model.first: 3, model.hidden: 96, model.prune: 0.88, model.epochs: 300}
    - {<<: *pooled, model.channels: [[8]], model.hidden: 64, model.prune: 0.85}
    - {<<: *pooled, model.channels: [[32]], model.hidden: 128, model.prune: 0.9}
    - &warped {only: images, augment: 30, model: extra_trees, model.split_features: 0.15, model.trees: 48, model.lead: [4, 6, 10]}
    - {<<: *warped, model.trees: [4, 10], model.lead: 3}
    - {<<: *warped, model.trees: [10, 16], model.lead: 6}

    # Tables.
    - {only: tables, model: qdc}
    - {only: tables, model: [ldc, mlp], features: select, features.m: [4, 8]}
    - {only: tables, model: knnc, model.k: 3, most_rows: 30000}
    - {only: tables, model: svc, kernel.width: [0.3, 0.5], most_rows: 30000}
    - {only: tables, model: forest, model.trees: 64, model.lead: [2, 12]}
    - {only: tables, model: extra_trees, model.split_features: 0.3, model.trees: 128, model.lead: [4, 6, 16]}
    - {only: tables, model: boosted, model.rounds: 100, model.lr: 0.1, model.lead: [3, 6]}
    - {only: tables, model: mlp, model.hidden: [[128, 128]], model.epochs: 150, model.dropout: 0.1}
    - {only: tables, model: ensemble, most_rows: 30000}

  # Students of the strongest model.
  - - &pruned
      only: images
      augment: 60
      teacher: convnet
      features: pool
      features.side: 8
      model: mlp
      model.hidden: [[96, 32]]
      model.prune: [0.8, 0.92]
      model.epochs: 300
      model.batch: 256
    - {<<: *pruned, model.hidden: [[256, 64]], model.prune: 0.88}
    - {<<: *pruned, features.side: 16, model.hidden: [[192, 64]], model.prune: 0.88, model.epochs: 200}

    - {only: tables, most_rows: 30000, augment: 40, teacher: ensemble, model: tree, model.leaves: [16, 128]}
    - {only: tables, most_rows: 30000, augment: 40, teacher: ensemble, model: extra_trees, model.split_features: 0.7, model.lead: [3, 6]}
    - &student {only: tables, most_rows: 30000, augment: 40, teacher: ensemble, model: mlp, model.hidden: [8, 32], model.epochs: 200}
    - {<<: *student, model.hidden: [[128, 64]], model.prune: [0, 0.9]}
    - {only: tables, most_rows: 30000, augment: 40, teacher: ensemble, model: protonn, model.dimensions: 8, model.epochs: 200}

  - - model: cascade
      model.members: earlier
      model.flops: [50, 100, 200, 300, 500, 1000, 2000, 3000, 5000, 10000, 20000, 30000, 100000, 300000, 1000000]
    - {model: ensemble, model.members: earlier, model.best: [2, 3]}
    - {<<: *small, bits: 8}
    - {<<: *smallest, bits: 8}
    - {<<: *pruned, bits: 8}
    - {<<: *student, bits: 8}
