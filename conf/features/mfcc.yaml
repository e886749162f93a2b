_target_: ecc.learners.MFCC
m: 13         # coefficients
bands: 20
frame: null   # readings, a power of two; by default about 32 ms
stride: null  # readings from one frame to the next; by default 5/8 of a frame
