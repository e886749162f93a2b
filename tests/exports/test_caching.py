"""Kept measurements that are damaged, or that cannot be written."""

import pytest
from support import needs_arm

import ecc
from ecc.exports import caching, on_chip
from ecc.learners import LDC
from ecc.targets.target import Target


@needs_arm
def test_damaged_figures_count_as_not_measured(tmp_path):
    run = ecc.run(LDC(), ecc.data.arrays([[0.0], [0.1], [0.9], [1.0]] * 10, [0, 0, 1, 1] * 10), store=tmp_path)
    bench = on_chip.Bench(Target.of("cortex-m4f"), None, "any")
    measured = bench.measure(run)
    assert bench.known(run) == measured
    (file,) = tmp_path.glob(f"*/{on_chip.FOLDER}/*.json")
    for damaged in (file.read_bytes()[:-9], b"", b"\xff\xfe", b"7", b'{"flash": 1}', b'[{"flash": 1}]'):
        file.write_bytes(damaged)
        assert bench.known(run) is None


def test_figures_that_cannot_be_kept_are_no_error_but_a_bug_in_them_is(tmp_path):
    (tmp_path / "taken").write_text("a file where the folder should be")
    caching.keep(tmp_path / "taken/figures.json", [1])
    assert caching.read_cached(tmp_path / "taken/figures.json") is None
    with pytest.raises(TypeError):
        caching.keep(tmp_path / "figures.json", {(1, 2): 3})
