"""Evaluating and exporting for a chip, as a user does."""

from pathlib import Path

import pytest
from support import needs_arm, report

import ecc
from ecc.exports.c.source import sources
from ecc.learners import KNN, LDC, MLP, Integer, RandomForest
from ecc.targets.target import Target

CHIP = "cortex-m0plus"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chip")
    learners = [LDC(), MLP(hidden=16), RandomForest(8), KNN()]
    ecc.sweep([learners[0], *map(Integer, learners)], ecc.data.digits(), store=folder)
    return folder


def run_called(store, label):
    return next(run for run in ecc.stored_runs(store) if run.label == label)


@needs_arm
def test_the_choice_fits_and_its_figures_are_columns(cli, store):
    printed = cli("evaluate", f"store={store}", f"target={CHIP}", "limit.flash=4096", "economics.error_cost=0.01")
    assert "skipping 1 that plainly cannot fit" in printed and "plainly cannot fit: knnc" in printed
    decision = report("decision.json")
    runs = {row["label"]: row for row in report("runs.csv")}
    choice = decision["choice"]
    assert (decision["cost"], choice["label"], choice["target"]) == ("cycles", "mlp hidden=16 int8", CHIP)
    assert choice["flash"] <= 4096 < int(runs["ldc"]["flash"]) and runs["knnc int8"]["flash"] == ""
    assert float(runs["ldc"]["instructions"]) > 15 * float(runs["ldc int8"]["instructions"])
    assert choice["latency_us"] == pytest.approx(choice["cycles"] / 48)
    seconds_a_year = 3.15e7
    machine_cost = 10_000
    share = 0.25
    assert choice["compute_cost"] == pytest.approx(choice["latency_us"] / 1e6 * machine_cost / seconds_a_year / share)
    assert [row["cycles"] for row in report("front.csv")][-1] == str(choice["cycles"])
    assert "Cycles at worst" in report("report.html").read_text()
    assert "Building" not in cli("evaluate", f"store={store}", f"target={CHIP}", "limit.flash=4096", "cost=ram")


@needs_arm
def test_trees_are_laid_out_for_the_budget_and_exported_as_they_were_judged(store, tmp_path):
    forest = run_called(store, "forest trees=8 int8")
    quick, small = (ecc.choose([forest], target=CHIP, cost=cost).choice for cost in ("cycles", "flash"))
    assert small.flash < quick.flash / 2 and quick.cycles < small.cycles / 1.5
    for limit, point, layout in [(quick.flash - 1, small, "tables"), (quick.flash, quick, "branches")]:
        decision = ecc.choose([forest], target=CHIP, limit={"flash": limit})
        assert (decision.choice.flash, decision.choice.layout(forest)) == (point.flash, layout)
        written = ecc.export(out=tmp_path, check=False)
        assert written.files[0].read_text() == sources(ecc.load(forest), layout=layout)["model.c"]
        assert f"with layout={layout}" in written.notes[-1]


@needs_arm
def test_when_nothing_fits_the_nearest_is_still_measured(store):
    decision = ecc.choose([run_called(store, "knnc int8"), run_called(store, "ldc")], target=CHIP, limit={"flash": 9})
    assert decision.choice is None and "The nearest is ldc, with " in decision.reason and decision.nearest.flash > 2600


@needs_arm
@pytest.mark.parametrize("start", ["core: cortex-m0plus", "defaults: [cortex-m0plus, _self_]"])
def test_a_users_chip_is_one_file_whose_memory_is_a_limit(cli, store, start):
    Path("conf/target").mkdir(parents=True)
    Path("conf/target/board.yaml").write_text(f"{start}\nclock: 8e6\nflash: 1500\nram: 2048\n", encoding="utf-8-sig")
    for target in ("board", "conf/target/board.yaml"):
        cli("evaluate", f"store={store}", f"target={target}", "limit.ram=1024", "limit.flash=9000")
        decision = report("decision.json")
        assert (decision["limit"]["flash"], decision["limit"]["ram"]) == (1500, 1024)
        assert (decision["choice"]["label"], decision["choice"]["target"]) == ("ldc int8", "board")
        assert decision["choice"]["latency_us"] == pytest.approx(decision["choice"]["cycles"] / 8)
    assert "does not fit board" in cli("export", f"run={run_called(store, 'ldc').folder}", "target=board")
    assert "does not fit" not in cli(
        "export", f"run={run_called(store, 'ldc').folder}", "target=board", "target.flash=9e3"
    )


@needs_arm
def test_a_rule_is_measured_with_the_model(store):
    runs = [run_called(store, "ldc int8")]
    plain, ruled = (ecc.choose(runs, target=CHIP, error_cost=1, reject_cost=price).choice for price in (None, 0.2))
    assert ruled.flash > plain.flash and ruled.cycles > plain.cycles


@needs_arm
def test_cycles_are_counted_on_validation_rows_or_else_with_a_warning(tmp_path):
    data = ecc.data.digits(per_class=9)
    run = ecc.run(Integer(RandomForest(2)), data, store=tmp_path)
    assert ecc.choose([run], target=CHIP).choice.values[0]["rows"] == len(data.val)
    next(tmp_path.glob("*/.val-*")).unlink()
    decision = ecc.choose([run], target=CHIP)
    assert decision.choice.values[0]["rows"] == len(data.test) and "counted on test rows" in decision.warnings[0]


@pytest.mark.parametrize(
    "words, message",
    [
        ("limit.flash=100", "limit.flash needs a chip"),
        ("cost=cycles", "cost=cycles needs a chip"),
        ("target=cortex-m0", "cortex-m0plus, cortex-m33, cortex-m4f"),
        ("target=rv32imc target.clock=fast", "target.clock=fast must be a number"),
        ("target=rv32imc target.core=z80", "Choose cortex-m0plus, cortex-m4f"),
        ("target=cortex-m4f target.compiler=no-such-gcc", "apt install gcc-arm-none-eabi libnewlib-arm-none-eabi"),
        ("target=rv32imc target.compiler=no-such-gcc", "apt install gcc-riscv64-unknown-elf"),
        ("target=missing.yaml", "missing.yaml"),
    ],
)
def test_a_mistake_gets_a_short_message(cli, store, words, message):
    assert message in cli("evaluate", f"store={store}", *words.split(), status=1)


def test_a_targets_file_is_checked():
    for settings, message in [({"flash": 1}, "must name its core"), ({"core": CHIP, "rom": 1}, "no setting rom")]:
        with pytest.raises(ecc.EccError, match=message):
            Target.of(settings)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_targets_file_reads_however_it_was_saved(encoding, tmp_path):
    (tmp_path / "a.yaml").write_text(f"# 2 µs\ncore: {CHIP}\nram: 2kB\n", encoding=encoding, newline="\r\n")
    assert Target.of(tmp_path / "a.yaml") == Target.of({"name": "a", "core": CHIP, "ram": 2048})
