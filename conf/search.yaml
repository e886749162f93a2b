# ecc search data=table data.path=parts.csv data.label=defect time=300 limit.flops=200 limit.bytes=4096
# ecc search data=usps target=cortex-m0plus limit.flash=8192 limit.ram=1024
# ecc search data=table data.path=scans.csv data.label=finding metric=recall limit.false_alarms=0.05
# ecc search data=table data.path=patients.csv data.label=diagnosis data.costs=costs.csv limit.input_cost=28
# ecc search data=images data.path=photos teacher=file teacher.path=net.tflite target=cortex-m4f limit.flash=40000

defaults:
  - evaluate
  - _self_
  - data: digits
  - teacher: none
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

time: 300         # seconds of wall time, the report included
trials: null      # stop after this many instead; with one worker the result is then repeatable
models: null      # families to search among, such as [boosted,mlp,cascade]; by default all that apply
arithmetic: null  # float or int; by default whichever suits the limits
folds: auto       # choose by cross-validation: true, false, or auto where the validation rows are few
refit: false      # also train the choice on the training and validation rows together
seed: 0
jobs: null        # workers; by default one a core, or one with trials
device: auto      # auto, cpu, cuda, cuda:1 ...

hydra:
  output_subdir: null
  job:
    name: ecc
