_target_: ecc.learners.AdditivePoly
degree: 3
scale: 1.0  # on the dot product, or auto
normalised: false
