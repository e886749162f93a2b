# ecc export out=firmware
# ecc export run=RUN_FOLDER format=arduino out=MyModel
# ecc export run=RUN_FOLDER format=onnx

run: null      # a folder or a model's id; by default the choice of the latest verdict
store: null    # where to look for that verdict or id; by default where the latest was given
format: c      # c, arduino or onnx
out: outputs/export
prefix: ecc    # of the C names
check: true    # run the export on the held-out rows, and compare with Python
# As it was judged, unless given:
rule: null     # a report's rule.json
layout: auto   # fast or small; for trees alone, branches (quick) or tables (small)
target: null   # a chip, whose flags the build files carry
