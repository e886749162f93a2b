"""What a trained classifier is made of. Cost, saving and export are worked out stage by stage."""

from ecc.stages import guard, integer  # noqa: F401 (stored runs find their stages among those that are defined)
from ecc.stages.base import Chain, Stage
from ecc.stages.combine import Cascade, Sum
from ecc.stages.conv import Conv, Pool
from ecc.stages.elementwise import Activation, Encode, Maxima, Normalise, Powers, Scale, Select, SumSquares
from ecc.stages.linear import Affine, SparseAffine
from ecc.stages.neighbours import Aesa, Distances, Neighbours
from ecc.stages.parallel import Parallel
from ecc.stages.signal import Conv1d, DilatedCounts, Pad1d, Pool1d, Spectrogram, Statistics
from ecc.stages.threshold import Threshold
from ecc.stages.trees import Forest, Trees

__all__ = [
    "Activation", "Aesa", "Affine", "Cascade", "Chain", "Conv", "Distances", "Encode", "Forest", "Maxima", "Neighbours",
    "Normalise", "Pool", "Powers", "Scale", "Select", "SparseAffine", "Stage", "Sum", "SumSquares", "Trees",
    "Parallel", "Conv1d", "Pad1d", "Pool1d", "Spectrogram", "Statistics", "Threshold", "DilatedCounts",
]  # fmt: skip
