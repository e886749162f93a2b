_target_: ecc.learners.Prototypes
per_class: 4
m: null            # in all; wins over per_class
selection: random  # random, kmeans or forward
