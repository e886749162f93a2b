"""From the commands and from Python: training, searching, and labelling new recordings."""

import numpy as np
import pytest
import soundfile
import torch
from recordings import machine_log, whistle, write_whistles
from support import needs_arm, needs_compiler, read_csv
from torch import nn

import ecc
from ecc.errors import EccWarning, NotApplicable
from ecc.learners import LDC, MFCC, Ensemble, Fisher, Integer, LogMel, Module, Pipeline, Tree, WindowStatistics
from ecc.stages import Spectrogram


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("signals")


@pytest.fixture(scope="module")
def log(folder):
    machine_log().to_csv(folder / "log.csv", index=False)
    return ecc.data.signal(folder / "log.csv", "state", window=50, group="machine")


@pytest.fixture(scope="module")
def sound(folder):
    return ecc.data.audio(write_whistles(folder / "whistles"))


@pytest.fixture(scope="module")
def on_log(log, folder):
    return ecc.run(Pipeline(WindowStatistics(6), LDC()), log, store=folder / "runs")


@pytest.fixture(scope="module")
def on_sound(sound, folder):
    return ecc.run(Pipeline(MFCC(m=5), LDC()), sound, store=folder / "runs")


def test_a_new_log_is_labelled_window_by_window_with_times(on_log, cli):
    new = machine_log(machines=1, seconds=2, seed=1)
    new.loc[200:, "time"] += 60
    new[["az", "time", "ay", "ax"]].to_csv("new.csv", index=False)
    assert "Labelled 10 windows" in cli("predict", f"run={on_log.folder}", "input=new.csv", "output=out.csv")
    rows = read_csv("out.csv")
    assert [float(row["start"]) for row in rows] == [0, 0.5, 1, 1.5, 2, 2.5, 3, 64, 64.5, 65]
    assert float(rows[0]["end"]) == 0.98
    assert [rows[i]["prediction"] for i in (0, 2, 4, 6, 7, 9)] == [*["idle"] * 2, *["running"] * 2, *["rattling"] * 2]
    assert ecc.load(on_log).predict(new).tolist() == [row["prediction"] for row in rows]


def test_a_new_log_at_another_rate_is_resampled(on_log):
    with pytest.warns(EccWarning, match="4 times the model's sampling rate, so it was resampled"):
        labels = ecc.load(on_log).predict(machine_log(machines=1, seconds=2, rate=200, seed=1))
    assert len(labels) == 11 and labels[[5, 9]].tolist() == ["running", "rattling"]


@pytest.mark.parametrize(
    "change, message",
    [(lambda log: log.drop(columns="ay"), 'new.csv lacks "ay"'), (lambda log: log[:20], "no window of 50 readings")],
)
def test_a_new_log_that_will_not_do_is_named(change, message, on_log, cli):
    change(machine_log(machines=1)).to_csv("new.csv", index=False)
    assert message in cli("predict", f"run={on_log.folder}", "input=new.csv", "output=out.csv", status=1)


def test_a_long_recording_is_labelled_with_times_at_any_rate(on_sound, cli):
    random, hop = np.random.RandomState(1), ecc.load(on_sound).signal.hop / 8000
    tunes = [
        np.pad(whistle(tune, random, 16000), (0, round(16000 * (3 * hop - 0.2)))) for tune in ("down", "up", "flat")
    ]
    soundfile.write("long.wav", np.concatenate(tunes), 16000)
    assert "long.wav is at 16,000 Hz" in cli("predict", f"run={on_sound.folder}", "input=long.wav", "output=out.csv")
    rows = read_csv("out.csv")[::3]
    assert [row["prediction"] for row in rows] == ["down", "up", "flat"]
    assert [float(row["start"]) for row in rows] == pytest.approx([0, 3 * hop, 6 * hop])


def test_a_folder_of_clips_gets_a_label_for_each(on_sound, folder, tmp_path):
    rows = read_csv(ecc.predict(on_sound, folder / "whistles", tmp_path / "out.csv").path)
    assert len(rows) == 72 and all(row["file"].startswith(row["prediction"]) for row in rows)


@needs_compiler
def test_a_stream_of_sound_holds_one_frame_of_samples(on_sound, tmp_path):
    exported = ecc.export(on_sound, "c", tmp_path)
    assert any("ecc_push gives ecc_predict's answers" in note for note in exported.notes)
    assert "static float held[256];" in (tmp_path / "model.c").read_text()


@needs_compiler
@pytest.mark.parametrize("rounded", [lambda learner: learner, Integer], ids=["float", "int"])
def test_members_share_an_equal_front_end(rounded, sound, tmp_path):
    members = [rounded(Pipeline(LogMel(8), learner)) for learner in (LDC(), Fisher())]
    both = ecc.run(rounded(Ensemble(tuple(members))), sound, store=tmp_path)
    assert sum(isinstance(stage, Spectrogram) for stage in ecc.load(both).stages.modules()) == 1
    assert both.flops < 1.1 * ecc.run(members[0], sound, store=tmp_path).flops and both.error_test < 0.1
    assert any("ecc_push gives" in note for note in ecc.export(both, "c", tmp_path / "c").notes)


class Shaken(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv1d(3, 6, 4, padding="same"), nn.BatchNorm1d(6), nn.ReLU(), nn.MaxPool1d(3, 2))
        self.second = nn.Sequential(nn.Conv1d(6, 6, 3, 2, 1, 2, groups=6), nn.Conv1d(6, 8, 1, bias=False), nn.ReLU())
        self.last = nn.Linear(8, 3)

    def forward(self, x):
        return self.last(self.second(self.first(x)).mean(dim=2))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_a_users_conv1d_module_becomes_stages_with_its_own_scores(log, tmp_path):
    torch.manual_seed(0)
    net = Shaken().eval()
    run = ecc.run(Module(net, trained=True), log, store=tmp_path)
    assert run.flops == run.flops_fvcore and not run.result["foreign"]
    theirs = net(torch.from_numpy(log.test.x).view(-1, 3, 50)).detach()
    np.testing.assert_allclose(ecc.load(run).scores(log.test.x), theirs, atol=1e-4)
    assert "agrees with Python" in " ".join(ecc.export(run, "onnx", tmp_path / "onnx").notes)


@needs_compiler
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_a_users_conv1d_module_trains_and_exports_in_integers(log, tmp_path):
    run = ecc.run(Integer(Module(Shaken(), epochs=10)), log, store=tmp_path)
    assert run.error_test < 0.1 and "agrees with Python" in " ".join(ecc.export(run, "c", tmp_path / "c").notes)


def test_a_front_end_needs_a_signal_and_a_signal_wants_a_front_end(log, digits, tmp_path):
    with pytest.raises(NotApplicable, match="features=logmel needs the windows of data=signal or data=audio"):
        ecc.run(Pipeline(LogMel(), LDC()), digits, store=tmp_path)
    with pytest.warns(EccWarning, match="Add features=statistics"):
        ecc.run(Tree(leaves=4), log, store=tmp_path)


def test_the_report_counts_machines_and_not_their_windows(on_log):
    assert any('too few values of "machine"' in line for line in ecc.choose([on_log]).warnings)


def test_a_search_fits_the_front_end_within_a_limit_on_flops(log, tmp_path):
    decision = ecc.search(log, trials=4, models=["ldc", "tree"], store=tmp_path, limit={"flops": 700})
    assert decision.run.flops <= 700 and decision.run.error_test < 0.05
    assert decision.run.label.startswith("statistics m=")


@needs_arm
def test_a_search_on_sound_fits_a_chip_that_could_not_hold_a_clip(sound, tmp_path):
    limit = {"ram": 2400, "instructions": 150_000}
    decision = ecc.search(
        sound, trials=1, models=["convnet"], store=tmp_path, folds=False, target="cortex-m0plus", limit=limit
    )
    assert decision.choice.ram <= 2400 < 2 * sound.schema.signal.window and decision.choice.instructions <= 150_000
    assert decision.run.error_test < 0.1


def test_the_experiment_for_signals_runs_on_a_log(log, folder, cli):
    data = "data=signal", f"data.path={folder / 'log.csv'}", "data.label=state", "data.group=machine"
    assert " 0 failed" in cli("train", "-m", "experiment=signals", "model=ldc,tree", *data)
    assert "statistics" in cli("evaluate")
