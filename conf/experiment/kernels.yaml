# Lambert's study: each kernel in file order, and over five shuffles.
common: {model: perceptron, data.val: 0}
rounds:
  - - {model.shuffle: false, kernel: [poly, complete_poly], kernel.degree: &degrees [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}
    - model.shuffle: false
      kernel: rbf
      kernel.sigma: &sigmas [1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 6.5, 7, 7.5, 8, 8.5, 9, 9.5, 10]
    - {seed: &seeds [0, 1, 2, 3, 4], kernel: [poly, complete_poly], kernel.degree: *degrees}
    - {seed: *seeds, kernel: rbf, kernel.sigma: *sigmas}
