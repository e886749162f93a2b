"""A new cost is one row of the table of measures, with the function that computes it."""

import pytest
from browsing import CHROMIUM, chromium, opened
from support import report

from ecc.measures import MEASURES, Measure

JOULES_A_FLOP = 0.5
JOULES_A_BYTE = 2


def energy(run, figures):
    return JOULES_A_FLOP * figures["flops"] + JOULES_A_BYTE * figures["bytes"]


@pytest.fixture
def energies(cli, monkeypatch):
    """Adds the row, trains three models, and gives the energy of each. The more accurate take more."""
    row = Measure("energy", "Energy", "joules", "What one sample takes.", "record", "mean", compute=energy)
    monkeypatch.setitem(MEASURES, "energy", row)
    cli("train", "model=tree", "model.leaves=12")
    cli("train", "-m", "model=ldc,qdc")
    cli("evaluate")
    runs = report("runs.csv")
    return {run["model"]: JOULES_A_FLOP * float(run["flops"]) + JOULES_A_BYTE * float(run["bytes"]) for run in runs}


def test_in_evaluate_it_is_a_column_a_limit_that_binds_and_an_axis(energies, cli):
    assert {run["model"]: float(run["energy"]) for run in report("runs.csv")} == pytest.approx(energies)
    assert report("decision.json")["choice"]["model"] == "qdc"

    cli("evaluate", f"limit.energy={energies['ldc']}")
    assert report("decision.json")["choice"]["model"] == "ldc"

    assert "Energy" in cli("evaluate", "cost=energy", f"limit.energy={energies['qdc'] - 1}")
    assert report("decision.json")["cost"] == "energy"
    front = report("front.csv")
    assert [point["model"] for point in front] == ["tree", "ldc"]
    assert [float(point["energy"]) for point in front] == pytest.approx([energies["tree"], energies["ldc"]])

    assert "Raising limit.energy to" in cli("evaluate", "limit.energy=1", status=3)


def test_without_the_row_it_is_neither_a_limit_nor_an_axis(cli):
    cli("train", "model=ldc")
    assert "energy" in cli("evaluate", "limit.energy=1000", status=1)
    assert "energy" in cli("evaluate", "cost=energy", status=1)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH, or ECC_BROWSER")
def test_on_the_page_it_is_a_tile_a_column_a_slider_that_moves_the_choice_and_an_axis(energies):
    with chromium() as browser, opened(browser, report("report.html").absolute()) as page:
        assert page.inner_text("h1") == "Ship qdc"
        assert "What one sample takes." in page.inner_text("#tiles")
        column = [float(text.replace(",", "")) for text in page.locator("[data-title=Energy]").all_inner_texts()]
        assert column == pytest.approx([energies[model] for model in ("qdc", "ldc", "tree")], abs=1)

        page.get_by_label("Limit: Energy, as a slider").fill("150")
        limit = page.input_value("#limit-energy")
        assert energies["ldc"] < float(limit) < energies["qdc"]
        assert page.inner_text("h1") == "Ship ldc"
        assert page.inner_text("#models .outside td") == "Over: Energy"

        page.select_option("#cost", "energy")
        assert f"Energy: {energies['ldc']:,.0f};" in page.get_attribute("#chart [aria-label^=ldc]", "aria-label")
        assert page.inner_text("#same-question code").endswith(f"cost=energy limit.energy={limit}")
