# A first look at any data set: a few models from each family, then cascades of them.
rounds:
  - - {model: [ldc, fisherc, qdc]}
    - {model: [knnc, svc], most_rows: 20000}
    - {model: [ldc, qdc], features: pca, features.m: [8, 16]}
    - {model: perceptron, kernel: rbf, most_rows: 20000}
    - {model: tree, model.leaves: [8, 64]}
    - {model: [forest, extra_trees], model.trees: 32, model.lead: [3, null]}
    - {model: boosted, model.rounds: 30, model.lead: 4}
    - {model: logistic, model.epochs: 30, model.max_steps: 2000}
    - {model: mlp, model.hidden: [16, 64], model.max_steps: 2000}
    - {model: lenet, model.max_steps: 3000}
  - - {model: cascade, model.members: earlier}
