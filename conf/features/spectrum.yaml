_target_: ecc.learners.Spectrum
bands: 8
frame: null  # readings, a power of two; by default as many as fit, up to 256
