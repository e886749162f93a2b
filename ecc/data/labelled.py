"""New data with its labels, on which a trained model is scored."""

from dataclasses import dataclass

import numpy as np

from ecc.data.separation import Unit


@dataclass(frozen=True, eq=False)
class Labelled:
    """A chunk of rows, cut and read as the test rows were in training. Rows that have no label are left out."""

    x: np.ndarray  # the model's input
    labels: np.ndarray  # text, spelled as the model's classes are; a class that it never saw keeps its own name
    unit: Unit = "row"
    units: np.ndarray | None = None  # text that names each row's group, recording or stretch of time in the whole input
