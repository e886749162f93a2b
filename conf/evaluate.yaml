# ecc evaluate
# ecc evaluate limit.flops=20000 limit.bytes=65536 economics.error_cost=0.05
# ecc evaluate 'economics.costs={malignant:{benign:50}}' economics=cloud

defaults:
  - _self_
  - economics: paper

store: outputs/runs
out: outputs/report
cost: flops     # the front's axis: flops, flops_paper, bytes or latency_us
latency: false  # true times the exported C though nothing asks for it; again ignores cached times
limit:
  flops: null
  flops_worst: null
  bytes: null
  latency_us: null
  error: null       # a fraction
  total_cost: null  # of one sample
economics:          # a preset adds machine_cost, speed, share, function_cost and currency
  error_cost: null  # price of one error
  costs: null       # price of each mistake, {true:{answer:price}}, or a file
  priors: null      # share of each class in deployment, {class:share}, or a file
  reject_cost: null # price of declining to answer
  volume: null      # samples a year
