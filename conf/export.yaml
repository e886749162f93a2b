# ecc export run=RUN_FOLDER format=c out=firmware/
# ecc export run=RUN_FOLDER format=onnx

run: null
format: c      # c or onnx
out: outputs/export
prefix: ecc    # of the C names
rule: null     # the rule.json that evaluate wrote
check: true    # run the export on the held-out rows, and compare with Python
