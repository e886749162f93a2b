_target_: ecc.learners.Dilated
pool: 10000  # kernels, each with a dilation and a threshold
m: null      # keep only so many of them
