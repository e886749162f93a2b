_target_: ecc.learners.Cascade
flops: null  # budget for the mean cost
bytes: null  # this and the next two are further limits
flops_worst: null
input_cost: null
members:
  - {_target_: ecc.learners.ExtraTrees, trees: 8, lead: 3}
  - {_target_: ecc.learners.LDC}
  - {_target_: ecc.learners.SVC}
