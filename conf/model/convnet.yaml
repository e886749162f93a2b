_target_: ecc.learners.ConvNet
channels: [8, 16]
strides: 2  # or a list, one for each layer
first: 5    # width of the first filters
hidden: 32
side: 32    # larger images are pooled down to this
dropout: 0.0
depthwise: false  # true filters each plane alone and then mixes them, with far fewer weights
blocks: 0         # residual blocks after each layer; or a list, one for each
over_image: all   # or mean or max: what is kept of each plane of an image
crops: 0.0        # each step of training moves its images by up to this share of a side; 0.1 suits photographs
flips: false      # and mirrors half of them
warps: 0.0        # and warps this share of them; 0.8 suits handwriting
over_time: max    # or mean: what is kept of each channel of a signal
masking: 0.0      # how strongly each step of training shifts and masks a spectrogram; 1 suits speech
noise: 0.0        # the share of the log-mel spectrograms that each step adds noise to; 0.5 suits speech
planes: []        # of layers over both bands and time, which come first on a spectrogram; [12, 12] suits speech
muon: false       # true trains the filters by Muon, which learns more in each epoch
prune: 0.0  # share of the dense weights to remove
epochs: 60
max_steps: 20000
max_flops: 1.2e+13  # of all its training, which then has fewer steps
batch: 128
lr: 0.01
weight_decay: 0.05
smoothing: 0.0
