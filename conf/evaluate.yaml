# ecc evaluate
# ecc evaluate limit.flops=20000 limit.bytes=65536 economics.error_cost=0.05
# ecc evaluate target=cortex-m0plus limit.flash=32kB limit.ram=4kB limit.cycles=200k
# ecc evaluate 'economics.costs={malignant:{benign:50}}' economics=cloud

defaults:
  - _self_
  - economics: paper

store: outputs/runs
out: outputs/report
target: null    # a chip: cortex-m0plus, cortex-m4f, rv32imc, or a file of your own
cost: null      # the front's axis: flops (the default), flops_paper, bytes, latency_us or input_cost;
                # with a target also cycles (then the default), cycles_worst, instructions, flash or ram
latency: false  # true times the exported C though nothing asks for it; again ignores cached times
metric: error   # error, balanced_error, f1, auc, or recall with limit.false_alarms
positive: null  # the class that the metric is about; of two, by default the rarer
limit: {}       # each may have a unit that fits it: 20kB (of 1,024 bytes), 200k, 3M, 50us, 5%
economics:          # a preset adds machine_cost, speed, share, function_cost and currency
  error_cost: null  # price of one error
  costs: null       # price of each mistake, {true:{answer:price}}, or a file
  priors: null      # share of each class in deployment, {class:share}, or a file
  reject_cost: null # price of declining to answer
  volume: null      # samples a year
