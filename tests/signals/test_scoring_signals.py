"""Whom a signal's test figure holds for, and `ecc score` on logs and sound."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from support import report

import ecc
from ecc.learners import LDC, LogMel, Pipeline, WindowStatistics


def write_words(folder, speakers, seed=0):
    random = np.random.RandomState(seed)
    for word, pitch in {"low": 400, "high": 430}.items():
        (folder / word).mkdir(parents=True)
        for speaker in speakers:
            for take in range(5):
                tone = np.sin(2 * np.pi * (pitch + 15 * random.randn()) * np.arange(1024) / 4000)
                soundfile.write(
                    folder / word / f"{word}_{speaker}_{take}.wav", 0.3 * tone + 0.05 * random.randn(1024), 4000
                )
    return folder


def test_without_a_group_the_verdict_names_its_speakers_and_offers_the_pattern(cli, tmp_path):
    words = write_words(tmp_path / "words", ["ann", "bob", "cid", "dee", "eve"])
    ecc.run(Pipeline(LogMel(), LDC()), ecc.data.audio(words))
    printed = cli("evaluate")
    holds_for = report("decision.json")["holds_for"]
    assert "the same speakers" in holds_for["text"] and holds_for["text"] in printed
    assert "the same speakers" in report("report.html").read_text()
    by_speaker = ecc.data.audio(words, group=holds_for["suggested_group"])
    decision = ecc.choose([ecc.run(Pipeline(LogMel(), LDC()), by_speaker)])
    assert "1 group that training never saw" in decision.reason
    assert any("too few groups" in warning for warning in decision.warnings)


def test_scoring_the_test_clips_gives_the_promise(tmp_path):
    words = write_words(tmp_path / "words", ["ann", "bob", "cid", "dee", "eve"])
    later = write_words(tmp_path / "later", ["fay", "gus", "hal"], seed=1)
    run = ecc.run(Pipeline(LogMel(), LDC()), ecc.data.audio(words, group="_([a-z]+)_", test_path=later), store=tmp_path)
    scored = ecc.score(run, later)
    assert (scored.rows, scored.units) == (30, 3) and 0 < scored.error == pytest.approx(run.error_test)
    assert scored.interval == pytest.approx(scored.promised_interval)


def write_log(path, people, gain=1.0):
    random = np.random.RandomState(people[0])
    takes = [
        pd.DataFrame({"person": person, "state": state, "ax": gain * spread * random.randn(320).round(3)})
        for person in people
        for state, spread in (("calm", 1), ("busy", 1.4))
    ]
    pd.concat(takes).to_csv(path, index=False)
    return path


def test_a_log_is_scored_by_its_people_and_fails_when_its_sensor_has_changed(tmp_path):
    train = write_log(tmp_path / "train.csv", range(8))
    test = write_log(tmp_path / "test.csv", range(8, 20))
    data = ecc.data.signal(train, "state", group="person", window=32, test_path=test)
    run = ecc.run(Pipeline(WindowStatistics(), LDC()), data, store=tmp_path / "runs")
    scored = ecc.score(run, test)
    assert scored.passed and scored.units == 12 and 0 < scored.error == pytest.approx(run.error_test)
    assert not ecc.score(run, write_log(tmp_path / "louder.csv", range(8, 20), gain=1.5)).passed
