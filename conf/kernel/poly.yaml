_target_: ecc.learners.Poly
degree: 3
scale: 1.0  # on the dot product, or auto
normalised: false
