# What Lambert cites or proposes: first each change alone, then together.
common: {model: perceptron, seed: [0, 1, 2]}
rounds:
  - - {kernel: poly, kernel.degree: 4}
    - {kernel: poly, kernel.degree: 4, model.update: [rival, offenders]}
    - {kernel: poly, kernel.degree: 4, model.epochs: 5, model.average: [false, true]}
    - {kernel: poly, kernel.degree: 4, model.subclasses: 3}
    - {kernel: poly, kernel.degree: 4, model.budget: 500}
    - {kernel: [rbf, mahalanobis]}
    - {kernel: poly, kernel.degree: 4, kernel.normalised: true, model.margin: [0, 0.5]}
    - &together
      kernel: poly
      kernel.normalised: true
      kernel.degree: [4, 6]
      model.bias: false
      model.update: rival
      model.margin: 1
      model.epochs: 5
      model.average: [false, true]
      model.budget: [null, 500]
    - {<<: *together, model.margin: 4, model.epochs: 15}
    - {model: svc, seed: 0, kernel: rbf}
    - {model: svc, seed: 0, kernel: rbf, model.virtual: true, only: images}
