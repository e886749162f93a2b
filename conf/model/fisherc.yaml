_target_: ecc.learners.Fisher
