"""Our learners inside scikit-learn."""

import warnings

import pytest
from sklearn.utils.estimator_checks import check_estimator

import ecc
from ecc.learners import KNN, QDC, SVC, RandomForest


@pytest.mark.parametrize("learner", [None, QDC(), KNN(), SVC(), RandomForest(8)], ids=repr)
def test_the_wrapper_passes_check_estimator(learner):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(ecc.Classifier(learner), on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
    assert len(results) > 40
