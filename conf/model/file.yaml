_target_: ecc.learners.File
path: null   # a trained network: .tflite or .onnx
range: null  # the pixels that it was trained on, such as [0,1]; by default those that the image files hold
digest: null  # as in a run's settings, to refuse any other version of the file
