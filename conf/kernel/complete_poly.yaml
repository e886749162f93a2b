_target_: ecc.learners.CompletePoly
degree: 3
scale: 1.0  # on the dot product, or auto
normalised: false
offset: 1.0
