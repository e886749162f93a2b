"""The verdict in a terminal."""

import pytest
from support import needs_arm, report

import ecc
from ecc.learners import LDC, PCA, QDC, Integer, Pipeline, RandomForest, Tree

QUESTIONS = [
    "limit.flops=90000",
    "economics.error_cost=0.05 economics.reject_cost=0.02 limit.flops_worst=1M economics=cloud",
    "metric=recall positive=8 limit.false_alarms=0.05",
    pytest.param("target=cortex-m0plus economics.error_cost=0.05 cost=instructions limit.ram=2kB", marks=needs_arm),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory, digits):
    folder = tmp_path_factory.mktemp("verdict")
    long_name = Integer(Pipeline(PCA(12), QDC(shrinkage=0.125)))
    ecc.sweep(
        [Integer(Tree(leaves=20)), Integer(RandomForest(3, leaves=40, lead=2)), LDC(), long_name], digits, store=folder
    )
    return folder


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_table_fits_100_columns_and_three_short_lines_follow(store, cli, question):
    lines = cli("evaluate", f"store={store}", *question.split()).splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("Model "))
    ship = next(i for i, line in enumerate(lines) if line.startswith("Ship "))
    assert max(map(len, lines[start : ship + 3])) <= 100 and "…" not in "".join(lines[start:ship])
    verdict = report("decision.json")
    error = verdict["shipped"]["promised"]["error"]
    assert f" is {1 - error if 'recall' in question else error:.2%} (95% interval " in lines[ship + 1]
    assert " takes " in lines[ship + 2] and lines[ship + 3] == ""
    assert "runner-up" in " ".join(verdict["notes"]) and "runner-up" not in " ".join(lines)
