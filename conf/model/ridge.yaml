_target_: ecc.learners.Ridge
penalty: auto  # in the rows' total variance; auto chooses by leave-one-out error
