_target_: ecc.learners.Pooling
size: 2
side: null  # pool down to at most this many pixels a side; wins over size
