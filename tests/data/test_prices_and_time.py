"""data.costs and data.time."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import torch
from support import STRICT_C, needs_compiler

import ecc
from ecc.data.splits import with_folds
from ecc.data.tables.prices import ColumnPrices
from ecc.learners import LDC, Boosted, Cascade, Ensemble, Integer, Pipeline, RandomForest, Selection, Tree
from ecc.runs.counting import measure
from ecc.stages.reading import columns_read

PRICES = "column,cost,group,group_cost\nage,1,,\nscan,50,,\niron,4,blood,2\nsugar,3,blood,2\nward,0,,\n"
COUNTING = """
#include <stdio.h>
#include "model.h"
static KIND row[ECC_N_FEATURES];
static KIND fetch(int column, void *user) { ((int *)user)[column]++; return row[column]; }
int main(void)
{
    while (fread(row, sizeof row, 1, stdin) == 1) {
        int asked[ECC_N_FEATURES] = {0};
        printf("%d", ecc_predict_fetch(fetch, asked));
        for (int i = 0; i < ECC_N_FEATURES; i++) printf(" %d", asked[i]);
        puts("");
    }
    return 0;
}
"""


def patients(rows=600):
    """Only the old can be ill. For them the scan decides, and the iron nearly does."""
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.randn(rows, 4).round(2), columns=["age", "scan", "iron", "sugar"])
    frame["iron"] = (frame.scan + 0.4 * frame.iron).round(2)
    return frame.assign(ward=random.choice([*"abc"], rows), ill=(frame.age > 0.3) & (frame.scan > -0.5))


def priced(folder, text=PRICES, **settings):
    (folder / "costs.csv").write_text(text)
    return ecc.data.frame(patients(), "ill", costs=folder / "costs.csv", **settings)


def test_a_row_pays_for_the_columns_on_its_path_and_for_a_group_once(tmp_path):
    data = priced(tmp_path)
    tree, linear = ecc.sweep([Tree(leaves=3), LDC()], data, store=tmp_path)
    old = data.test.x[:, 0] > ecc.load(tree).stages.stages[0].nodes.threshold[0].item()
    assert tree.input_cost_test == pytest.approx(1 + 50 * old.mean())
    assert linear.input_cost == linear.input_cost_test == 1 + 50 + 4 + 3 + 2
    decision = ecc.choose([tree, linear], error_cost=1000, cost="input_cost")
    assert decision.total_cost(decision.choice) == pytest.approx(1000 * tree.error_val + tree.input_cost)
    assert ecc.choose([tree, linear], limit={"input_cost": 5}).nearest.runs == (tree,)


def test_thrift_trades_the_dear_column_for_the_cheap_one(tmp_path):
    learners = [Boosted(rounds=3, leaves=4, lr=1, split_features=1, thrift=thrift) for thrift in (0, 2)]
    spendthrift, thrifty = ecc.sweep(learners, priced(tmp_path), store=tmp_path)
    assert thrifty.input_cost <= 7 < 15 < spendthrift.input_cost and thrifty.error_test < 0.1


MEMBERS = Pipeline(Selection(1), LDC()), Tree(leaves=3), LDC()
FETCHING = {
    "boosted": Boosted(rounds=8, leaves=3, lead=2, every=1),
    "integer forest": Integer(RandomForest(5, lead=2, leaves=4)),
    "selection": Pipeline(Selection(2), LDC()),
    "cascade": Cascade(MEMBERS, input_cost=25),
    "integer ensemble": Integer(Ensemble(MEMBERS[:2])),
}


@needs_compiler
@pytest.mark.parametrize("name", FETCHING)
def test_the_c_fetches_just_the_columns_that_were_charged(name, tmp_path):
    data = priced(tmp_path)
    run = ecc.run(FETCHING[name], data, store=tmp_path)
    model, whole = ecc.load(run), name.startswith("integer")
    (tmp_path / "main.c").write_text(COUNTING.replace("KIND", "ecc_input_t" if whole else "float"))
    ecc.export(run, out=tmp_path, check=False, layout="tables" if whole else "branches")
    subprocess.run(["cc", *STRICT_C, "-O2", "main.c", "fetch.c", "model.c", "-lm"], cwd=tmp_path, check=True)
    rows = model.integer_input(data.test.x) if whole else data.test.x
    printed = subprocess.run(tmp_path / "a.out", input=rows.tobytes(), capture_output=True, check=True).stdout
    found = np.loadtxt(printed.decode().splitlines())
    labels, asked = found[:, 0], found[:, 1:]
    assert labels.tolist() == run.scored("test").predicted.tolist() and asked.max() == 1
    assert (asked @ [1, 50, 4, 3, 0] + 2 * asked[:, 2:4].any(axis=1)).mean() == pytest.approx(run.input_cost_test)
    assert run.input_cost <= (25 if name == "cascade" else 59)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scan,", "scam,", "Did you mean scan"),
        ("ward,0,,\n", "", 'no price for "ward"'),
        ("ward", "age", "twice"),
        ("50", "-1", "0 or more"),
        ("50", "", "0 or more"),
        ("3,blood,2", "3,blood,5", "two costs"),
        ("50,,", "50,,3", "no group"),
        (",cost,", ",price,", "needs the columns"),
    ],
)
def test_a_mistake_in_the_prices_is_named(old, new, message, tmp_path):
    with pytest.raises(ecc.EccError, match=message):
        priced(tmp_path, PRICES.replace(old, new))


def test_a_groups_cost_is_found_however_it_is_typed(tmp_path):
    typed = PRICES.replace("group,group_cost", "Group,Group Cost").replace("3,blood", "3,Blood ")
    assert priced(tmp_path, typed).schema.columns == priced(tmp_path).schema.columns


def test_prices_read_the_same_from_a_european_spreadsheet(tmp_path):
    text = "\ufeffColumn;Cost\r\nage;1,5\r\nscan;50\r\niron;4\r\nsugar;3\r\nward;0\r\nill;9\r\n"
    assert [column.cost for column in priced(tmp_path, text).schema.columns] == [1.5, 50, 4, 3, 0]


@pytest.mark.parametrize("kind", ["date", "seconds"])
def test_the_latest_rows_are_held_out_and_no_moment_is_on_two_sides(kind):
    moments = np.random.RandomState(0).permutation(600) // 7
    times = (
        (pd.Timestamp("2024-01-01") + pd.to_timedelta(moments, "D")).strftime("%d/%m/%Y")
        if kind == "date"
        else 1.7e9 + moments
    )
    data = ecc.data.frame(patients().assign(when=times), "ill", time="when")
    train, val, test = (moments[split.index] for split in (data.train, data.val, data.test))
    assert train.max() < val.min() and val.max() < test.min() and abs(len(test) - 120) < 7
    assert "when" not in [column.name for column in data.schema.columns]


def test_a_time_that_cannot_order_the_rows_is_refused():
    frame = patients().assign(when=np.arange(600.0))
    blank, same = frame.assign(when=frame.when.where(frame.when != 9)), frame.assign(when=1)
    cases = [(blank, "when", None, "has no time"), (same, "when", None, "same data.time")]
    for rows, time, folds, message in [*cases, (frame, "ward", None, "neither"), (frame, "when", 3, "later rows")]:
        with pytest.raises(ecc.EccError, match=message):
            ecc.data.frame(rows, "ill", time=time, folds=folds)


@pytest.mark.parametrize("group", [None, "ward"])
def test_folds_that_are_added_later_are_those_of_data_folds(group):
    frame = patients().assign(ward=np.arange(600) % 23)
    plain, folded = (ecc.data.frame(frame, "ill", group=group, seed=3, folds=folds) for folds in (None, 5))
    assert with_folds(plain, 5).split == folded.split
    np.testing.assert_array_equal(with_folds(plain, 5).train.x, folded.train.x)


@pytest.mark.parametrize("seed", range(4))
def test_under_folds_no_cost_is_below_what_the_stored_model_pays(seed, tmp_path):
    (tmp_path / "costs.csv").write_text(PRICES)
    data = ecc.data.frame(patients(), "ill", costs=tmp_path / "costs.csv", folds=3)
    run = ecc.run(RandomForest(2, leaves=4), data, seed=seed, store=tmp_path)
    forest, x = ecc.load(run).stages, torch.tensor(data.train.x)
    paid = ColumnPrices.of(data.schema.columns)(columns_read(forest, x).numpy()).mean()
    assert run.input_cost >= paid - 1e-6 and run.flops >= measure(forest, x).flops.mean() + 2 - 1e-4


def test_folds_end_the_warning_of_few_validation_rows():
    plain = ecc.data.frame(patients(150), "ill")
    assert "will choose the model" in " ".join(plain.warnings)
    assert "will choose the model" not in " ".join(with_folds(plain, 5).warnings)
