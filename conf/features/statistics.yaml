_target_: ecc.learners.WindowStatistics
m: null  # keep only the best m
