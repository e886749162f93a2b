_target_: ecc.learners.LDC
shrinkage: auto  # or from 0 (off) to 1
