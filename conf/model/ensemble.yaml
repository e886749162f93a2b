_target_: ecc.learners.Ensemble
best: null  # keep only this many, by validation loss
members:
  - {_target_: ecc.learners.SVC, kernel: {_target_: ecc.learners.RBF, width: 0.5}}
  - {_target_: ecc.learners.SVC, kernel: {_target_: ecc.learners.RBF, width: 0.3}}
  - {_target_: ecc.learners.ExtraTrees, trees: 128, lead: 16, split_features: 0.3}
  - {_target_: ecc.learners.Boosted, rounds: 100, lr: 0.1, lead: 6}
  - {_target_: ecc.learners.MLP, hidden: [128, 128], epochs: 150, dropout: 0.1}
