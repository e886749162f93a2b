"""Comparing an integer model's ONNX with Python."""

import numpy as np

from ecc.exports import checking
from ecc.exports.onnx_graph import to_onnx


def hard_rows(model, x):
    """Adds mixtures, blanks, unknown categories, constant rows and rows far out of range."""
    made_up = checking.made_up_rows(model, x)
    return np.concatenate([x[:24], made_up[:8], made_up[-8:], 0 * x[:1], 0 * x[:1] + 3, 1e3 * x[:2], -1e3 * x[:2]])


def assert_exact(model, x):
    labels, scores = checking.onnx_answers(to_onnx(model), x)
    expected = model.scores(x)
    np.testing.assert_array_equal(scores, expected)
    np.testing.assert_array_equal(labels, model.answers(expected))
