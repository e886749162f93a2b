_target_: ecc.learners.QDC
shrinkage: auto  # or from 0 (off) to 1
one_vs_rest: false
