# The grid of de Ridder, Pękalska and Duin, and two more ways to select prototypes.
common: {data.val: 0, data.range: [[-1, 1]], data.per_class: [10, 50, 250, 1000]}
rounds:
  - - {model: [ldc, fisherc, qdc, knnc]}
    - {model: qdc, model.one_vs_rest: true}
    - {model: kaesa, model.sample: 200}
    - {model: lenet}
    - &svc {model: svc, kernel: [poly, complete_poly], kernel.degree: [1, 2, 3, 4], kernel.scale: auto}
    - &pca {features: pca, features.m: [16, 32, 64], model: [ldc, fisherc, qdc, knnc]}
    - {<<: *pca, model: kaesa, model.sample: 200}
    - {<<: [*svc, *pca]}
    - features: prototypes
      features.selection: [random, kmeans, forward]
      features.per_class: [2, 4, 6, 8]
      model: [ldc, qdc]
