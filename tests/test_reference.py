"""Published figures, and results computed with scikit-learn or a one-row loop, on the real data."""

import numpy as np
import pytest
from support import STRICT_C, needs_compiler, read_csv, report

import ecc
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.learners import (
    KAESA,
    KNN,
    LDC,
    QDC,
    RBF,
    SVC,
    CompletePoly,
    Fisher,
    LeNet,
    Perceptron,
    Poly,
    RandomForest,
)
from ecc.targets import compiler


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("usps")


def errors(run):
    return round(run.error_test * run.n_test)


@pytest.mark.parametrize(
    ("learner", "expected"), [(LDC(shrinkage=0), 230), (Fisher(), 262), (KNN(), 113), (KAESA(sample=20), 113)], ids=repr
)
def test_errors_on_usps(usps, store, learner, expected):
    assert errors(ecc.run(learner, usps, store=store)) == expected


def test_the_linear_classifier_costs_5140_by_all_three_counts(usps, store):
    run = ecc.run(LDC(shrinkage=0), usps, store=store)
    assert (run.flops, run.flops_fvcore, run.flops_paper, run.bytes) == (5140, 5140, 5140, 4 * 2570)


def test_qdc_chooses_a_good_shrinkage(usps, store):
    run = ecc.run(QDC(), usps, store=store)
    assert run.error_test <= 0.06
    assert run.flops_paper == 2_641_950


def test_lenet_has_the_published_size_and_error(usps, store):
    runs = [ecc.run(LeNet(), usps, seed=seed, store=store) for seed in range(3)]
    run = runs[0]
    assert (run.parameters, run.flops_paper, run.flops, run.flops_fvcore) == (9760, 130_820, 130_830, 130_830)
    assert run.macs_fvcore == 63_660
    assert np.mean([run.error_test for run in runs]) <= 0.05


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (Poly(1), (268, 1821, 874)),
        (Poly(3), (148, 1141, 536)),
        (Poly(4), (155, 1088, 513)),
        (Poly(11), (343, 1612, 873)),
        (CompletePoly(4), (148, 1104, 558)),
        (RBF(2.5), (334, 1735, 1098)),
        (RBF(3.5), (185, 1454, 737)),
        (RBF(10), (354, 2488, 1420)),
    ],
    ids=repr,
)
def test_the_perceptron_in_file_order(usps, store, kernel, expected):
    run = ecc.run(Perceptron(kernel, shuffle=False), usps, store=store)
    assert (errors(run), run.support_vectors, run.result["facts"]["online_mistakes"]) == expected


@pytest.mark.parametrize(
    ("kernel", "pixels", "wrong", "unique"), [(RBF(4), (0, 1), 87, 2640), (Poly(3, 1 / 256), (-1, 1), 88, 2425)]
)
def test_the_svm_matches_scikit_learns(usps, real_data, store, kernel, pixels, wrong, unique):
    run = ecc.run(SVC(kernel, C=10), ecc.data.usps(real_data, pixels, val=0), store=store)
    assert abs(errors(run) - wrong) <= 2
    assert run.support_vectors == pytest.approx(unique, rel=0.03)


def test_adding_1000_to_every_pixel_changes_no_neighbour(usps, real_data, store):
    assert errors(ecc.run(KNN(), ecc.data.usps(real_data, (1000, 1001), val=0), store=store)) == 113


def test_both_layouts_of_usps_are_the_same_rows(usps, real_data, tmp_path):
    for name in ("zip.train.gz", "zip.test.gz"):
        (tmp_path / name).symlink_to(real_data / "usps" / name)
    assert ecc.data.usps(tmp_path, val=0).split == usps.split


def test_nist16_has_the_expected_difficulty(real_data, store):
    if not (real_data / "MNIST").is_dir():
        pytest.skip("needs MNIST/ in ECC_DATA")
    data = ecc.data.nist16(real_data, val=0, per_class=1000)
    assert ecc.run(LDC(), data, store=store).error_test == pytest.approx(0.13, abs=0.012)
    assert ecc.run(KNN(), data, store=store).error_test == pytest.approx(0.047, abs=0.006)


@needs_compiler
@pytest.mark.parametrize("learner", [LeNet(), SVC(RBF(4)), RandomForest()], ids=lambda learner: type(learner).__name__)
def test_c_agrees_with_python_on_usps(usps, store, learner):
    model = ecc.load(ecc.run(learner, usps, store=store))
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        found = checking.agreement(model, usps.test.x, *program.answers(usps.test.x))
    assert not found.wrong.any()
    assert (~found.same_label).sum() <= (0 if isinstance(learner, RandomForest) else 2)


@pytest.mark.parametrize(
    ("name", "label"),
    [("breast-cancer", "Class"), ("house-votes", "Class"), ("vowel", "Class")],
)
def test_the_quick_experiment_runs_on_every_table(cli, tables, name, label):
    printed = cli(
        "train", "-m", "experiment=quick", "data=table", f"data.path={tables / name}.csv", f"data.label={label}"
    )
    assert " 0 failed" in printed
    assert ('"Id" looks like an identifier' in printed) == (name == "breast-cancer")
    assert f"Read {len(read_csv(tables / f'{name}.csv')):,} rows" in printed


def test_keeping_speakers_apart_shows_the_real_error_on_vowels(tables, tmp_path):
    mixed, apart = (ecc.data.table(tables / "vowel.csv", "Class", group=group) for group in (None, "speaker"))
    speakers = np.array([row["speaker"] for row in read_csv(tables / "vowel.csv")])
    sides = [set(speakers[split.index]) for split in (apart.train, apart.val, apart.test)]
    assert sum(map(len, sides)) == len(set(speakers))
    assert len(apart.classes) == 11
    assert ecc.run(KNN(), mixed, store=tmp_path).error_test < 0.07
    assert ecc.run(KNN(), apart, store=tmp_path).error_test > 0.3


def test_the_cost_aware_rule_halves_the_cost_of_missed_cancers(cli, tables):
    data = "data=table", f"data.path={tables / 'breast-cancer.csv'}", "data.label=Class", "data.drop=Id", "data.folds=5"
    cli("train", "-m", "model=ldc,logistic,svc", *data)
    cli("evaluate", "economics.costs={malignant:{benign:50}}")
    stakes = report("decision.json")["stakes"]["val"]
    assert stakes["cost_aware"] < stakes["plain"] / 2
