# ecc export run=RUN_FOLDER format=c out=firmware/
# ecc export run=RUN_FOLDER format=arduino target=cortex-m0plus out=MyModel/
# ecc export run=RUN_FOLDER format=onnx

run: null
format: c      # c, arduino or onnx
out: outputs/export
prefix: ecc    # of the C names
rule: null     # the rule.json that evaluate wrote
layout: auto   # of trees: branches (quick) or tables (small); auto is as last evaluated for a target, or else branches
target: null   # a chip, to be told what the model takes on it
check: true    # run the export on the held-out rows, and compare with Python
