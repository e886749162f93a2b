def as_learner(x): return x
