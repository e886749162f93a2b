"""The report's page, in Chromium."""

import itertools
import json
import math
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from axe_playwright_python.sync_playwright import Axe
from browsing import CHROMIUM, chromium, opened
from sklearn.metrics import confusion_matrix
from support import AWKWARD, needs_arm, needs_compiler, report, write_table

import ecc
from ecc.analysis import relaxing
from ecc.errors import EccWarning
from ecc.learners import LDC, QDC, Boosted, Cascade, ExtraTrees, Fisher, Integer, Tree
from ecc.measures import MEASURES
from ecc.reports import caveats, wording
from ecc.reports.folder import write_report
from ecc.reports.models_table import money_format
from ecc.reports.notes import all_notes
from ecc.runs.record import Failure

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH, or ECC_BROWSER")
WIDTHS = 390, 1280
QUESTIONS = {
    "plain": {"limit": {"flops": 5000}},
    "metric": {"metric": "f1", "positive": "8", "error_cost": 0.001, "prices": "cloud"},
    "priors": {"priors": {"3": 0.5}},
    "reject": {"error_cost": 0.001, "reject_cost": 0.0002},
    "chip": {"target": {"core": "cortex-m0plus", "clock": 16e6}},
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("a page's folder")


@pytest.fixture(scope="module")
def runs(digits, folder):
    seeded = [Tree(leaves=12), Tree(leaves=60), ExtraTrees(trees=6), ExtraTrees(trees=12, lead=3)]
    others = [LDC(), LDC(shrinkage=0.9), Fisher(), QDC(), Cascade((Tree(leaves=60), LDC(), QDC()), flops=4000)]
    return ecc.sweep(seeded, digits, seeds=[0, 1, 2], store=folder / "runs") + ecc.sweep(
        others, digits, store=folder / "runs"
    )


@pytest.fixture(scope="module")
def integer_runs(folder):
    learners = [*map(Integer, (Tree(leaves=12), Tree(leaves=40), ExtraTrees(trees=4, leaves=30), LDC()))]
    return ecc.sweep(learners, ecc.data.digits(val=0.05), seeds=[0, 1], store=folder / "integers")


@pytest.fixture(scope="module")
def awkward(folder):
    """Runs on a table in which every name could be taken for markup."""
    path = write_table(folder / "$a_$ <i>'.csv", [*AWKWARD, "</script>", "it's: ${x}"], rows=420)
    learners = LDC(), QDC(), Tree(leaves=9), Boosted(rounds=3)
    return ecc.sweep(learners, ecc.data.table(path, "defect"), store=folder / "awkward")


def number(text):
    return float(text.removesuffix(" B").replace(",", ""))


def copied(page, within="#same-question"):
    return [shlex.split(text)[1:] for text in page.locator(f"{within} code").all_inner_texts()]


def named_choices(page):
    """The model that each part of the page calls the choice."""
    return page.evaluate(
        """() => {
          const texts = (selector, text = tag => tag.textContent) => [...document.querySelectorAll(selector)].map(text);
          return [
            ...texts("h1").filter(text => text.startsWith("Ship ")).map(text => text.slice(5)),
            ...texts("#verdict").filter(text => text.startsWith("The choice: ")).map(text => text.slice(12)),
            ...texts("#choice .role", role => role.textContent === "The choice" && role.nextSibling.textContent),
            ...texts("#models .chosen th"),
            ...texts("#chart [aria-label$='The choice.']", mark => mark.ariaLabel.split(/\\. [A-Z]/)[0]),
          ].filter(Boolean);
        }"""
    )


def random_question(decision, random):
    """Some limits lie exactly on a model's figure."""
    asked = decision.question
    axes = ["flash", "ram", "cycles", "instructions"] if asked.target else ["flops", "bytes", "flops_paper"]
    price = None if random.rand() < 0.4 else float(f"{10 ** random.uniform(-8, 0):.2g}")
    price = asked.error_cost if asked.reject_cost else price
    limits = {}
    limitable = [name for name in axes if name != "flops_paper"] + ["flops_worst", "error"]
    for name in [*limitable, "total_cost"] if price else limitable:
        point = decision.points[random.randint(len(decision.points))]
        value = 0.05 * price if name == "total_cost" else decision.figures(point)[name]
        factor = random.choice([1, 0.9, 1.5])
        limits[name] = (
            None if random.rand() < 0.7 else min(round(value * factor, 3), 1) if name == "error" else value * factor
        )
    return {"cost": random.choice(axes), "limit": limits, "error_cost": price}


def ask(page, question):
    page.select_option("#cost", question["cost"])
    limits = {"total_cost": None} | question["limit"]
    values = {"price": question["error_cost"]} | {f"limit-{name}": most for name, most in limits.items()}
    values["limit-error"] = limits["error"] and round(100 * limits["error"], 1)
    page.evaluate(
        """values => Object.entries(values).forEach(([id, value]) => {
          const input = document.getElementById(id);
          if (!input) return;
          input.value = value ?? "";
          input.dispatchEvent(new Event("input"));
        })""",
        values,
    )


def assert_says_why(text, decision):
    if len(decision.ranking) == 1:
        assert text.startswith("It is the only model")
        return
    rivals = f"{len(decision.front)} on the front" if decision.undercutting else f"{len(decision.ranking)} models"
    if decision.question.priced:
        figure = money_format(decision)(decision.total_cost(decision.choice))
    else:
        figure = wording.best_figure(decision, decision.choice)
    assert f"of the {rivals}" in text and f", {figure}" in text


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=needs_arm if kind == "chip" else ()) for kind in QUESTIONS])
def test_for_any_limits_and_price_the_page_chooses_as_evaluate_does(kind, browser, cli, request, tmp_path):
    runs = request.getfixturevalue("integer_runs" if kind == "chip" else "runs")
    first = QUESTIONS[kind]
    path = ecc.report(runs, tmp_path / "out", **first)
    random = np.random.RandomState(0)
    seen = set()
    evaluated = ecc.choose(runs, **first)
    with opened(browser, path) as page:
        for turn in range(12):
            ask(page, question := random_question(evaluated, random))
            decision = ecc.choose(runs, **first | question)
            seen.add(name := decision.choice and decision.choice.name)
            assert set(named_choices(page)) == {name} - {None}, question
            front = page.locator("#models :is(.front, .chosen) th").all_inner_texts()
            assert set(front) == {point.name for point in decision.front}
            moved = decision.question != evaluated.question
            assert page.locator("#moved").is_visible() == moved
            assert (page.locator(".evaluated:visible").count() == 0) == moved
            assert page.locator("#advice li").all_inner_texts() == relaxing.advice(decision)
            if name is None:
                assert page.inner_text("h1") == "No model fits"
                assert page.inner_text("#choice h3") == relaxing.nearest(decision).name
                continue
            assert_says_why(page.inner_text("#why"), decision)
            run = decision.run_of(decision.choice)
            layout = decision.choice.layout(run)
            moved_layout = [f"layout={layout}"] if layout != evaluated.alone(run).layout(run) else []
            assert copied(page, "#choice")[0] == [
                "export",
                f"run={evaluated.judged(run).folder}",
                "format=c",
                *moved_layout,
            ]
            if turn % 8 == 0:
                cli(*copied(page)[0])
                written = json.loads(path.with_name("decision.json").read_text())
                assert written["choice"]["run"] == str(decision.judged(run).folder)
    assert len(seen) > 2


def test_a_slider_moves_the_choice_and_says_what_stays_with_the_evaluated_question(browser, runs, tmp_path):
    with opened(browser, ecc.report(runs, tmp_path)) as page:
        before = page.inner_text("h1")
        slider = page.get_by_label("Limit: FLOPs, as a slider")
        assert page.locator("#moved").is_hidden() and "How sure" in page.inner_text("#recommendation")
        slider.fill("100")
        limit = float(page.input_value("#limit-flops"))
        assert page.inner_text("h1") == f"Ship {ecc.choose(runs, limit={'flops': limit}).choice.name}" != before
        assert "belong to the question that was evaluated" in page.inner_text("#moved")
        assert page.locator("#chart [aria-label$='Over: FLOPs.']").count() == sum(
            point.flops > limit for point in ecc.choose(runs).points
        )
        page.click("#reset")
        assert page.inner_text("h1") == before and page.locator("#moved").is_hidden()


@pytest.mark.parametrize("width", WIDTHS)
def test_every_point_can_be_picked_by_touch_and_by_keyboard(width, browser, runs, tmp_path):
    by_cost = [point.name for point in sorted(ecc.choose(runs).points, key=lambda point: (point.flops, point.error))]
    with opened(browser, ecc.report(runs, tmp_path, limit={"bytes": 20_000}), width, has_touch=True) as page:
        marks = page.locator("#chart [role=button]")
        assert [mark.get_attribute("aria-label").split(". FLOPs")[0] for mark in marks.all()] == by_cost
        for mark, name in zip(marks.all(), by_cost):
            mark.scroll_into_view_if_needed()
            box = mark.bounding_box()
            for _ in range(3):  # some points cover others
                page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
                if page.inner_text("#picked h3") == name:
                    break
            assert page.inner_text("#picked h3") == name
        marks.first.press("Enter")
        for name in by_cost:
            assert page.inner_text("#picked h3") == name
            page.keyboard.press("ArrowRight")
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.id") == "cheaper"
        assert page.locator("#chart [tabindex='0']").count() == 1


@pytest.mark.parametrize("width", WIDTHS)
def test_it_can_be_read_at_any_width_and_axe_finds_nothing_serious(width, browser, runs, tmp_path):
    with opened(browser, ecc.report(runs, tmp_path, limit={"bytes": 20_000}, error_cost=1e-4), width) as page:
        page.get_by_role("button", name="qdc", exact=True).click()
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for name in page.locator("#models tbody th").all():
            assert name.inner_text() and 0 <= (box := name.bounding_box())["x"] < box["x"] + box["width"] <= width
        assert min(label.bounding_box()["height"] for label in page.locator("#chart text").all()) >= 11
        violations = Axe().run(page).response["violations"]
        serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        assert [(violation["id"], violation["nodes"][0]["html"]) for violation in serious] == []
        assert not re.search(r"€[\d.]+e", page.inner_text("main"))


def test_a_picked_cascade_shows_its_stages_its_members_and_its_mistakes(browser, runs, digits, tmp_path):
    run = runs[-1]
    with opened(browser, ecc.report(runs, tmp_path, limit={"flops": 1000})) as page:
        page.get_by_role("button", name=run.label, exact=True).click()
        assert "Over: FLOPs" in page.inner_text("#picked .role")
        flops = page.locator("#picked .stages tbody td:nth-child(2)").all_inner_texts()
        assert sum(map(number, flops)) == pytest.approx(run.flops, abs=1)

        # Only a row that reaches the last member costs as much as that member does alone.
        passed_on = run.scored("test").flops > next(other.flops for other in runs if other.label == "qdc")
        assert 0 < passed_on.sum() < len(digits.test)
        settled = re.findall(r"(\S+) settles (\d+) test rows", page.inner_text("#picked .members"))
        assert settled == [("ldc", str((~passed_on).sum())), ("qdc", str(passed_on.sum()))]

        expected = confusion_matrix(digits.test.y, run.scored("test").predicted)
        cells = page.locator("#picked .confusion td:is(.right, .wrong, .zero)").all_inner_texts()
        assert [int(cell.replace("·", "0")) for cell in cells] == expected.ravel().tolist()
        truth, given = np.unravel_index((expected - np.diag(expected.diagonal())).argmax(), expected.shape)
        assert f'The worst pair: "{truth}" is called "{given}"' in page.inner_text("#picked")


@needs_compiler
@pytest.mark.parametrize(
    "question",
    [
        {"error_cost": 1, "reject_cost": 0.2, "costs": {"it's: ${x}": {'é"??/\\': 9}}},
        {"metric": "f1", "positive": "=1+1"},
    ],
    ids=["rule", "threshold"],
)
def test_each_command_runs_as_it_is_copied(question, browser, awkward, cli, folder):
    path = ecc.report(awkward, folder / "out", **question)
    asked = json.loads(path.with_name("decision.json").read_text())
    with opened(browser, path, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.get_by_role("button", name="tree leaves=9", exact=True).click()
        texts = []
        for button in page.get_by_role("button", name=re.compile("^Cop")).all():
            button.click()
            page.get_by_role("button", name="Copied").wait_for()
            texts.append(page.evaluate("navigator.clipboard.readText()"))
    assert [text.split()[1] for text in texts] == ["evaluate", *["export", "predict", "score", "train"] * 2]
    for text in texts:
        cli(*shlex.split(text)[1:])
    assert json.loads(path.with_name("decision.json").read_text()) == asked
    assert Path("outputs/export/model.c").exists() and path.with_name("labels.csv").exists()


def test_users_text_stays_text(browser, awkward, tmp_path):
    decision = ecc.choose(awkward)
    path = write_report(decision, tmp_path, [Failure("failed", "svc", "<script>broke</script>")])
    with opened(browser, path) as page:
        assert page.locator("#choice .confusion tbody th span").all_inner_texts() == decision.data["classes"]
    for scripted in (True, False):
        with opened(browser, path, java_script_enabled=scripted) as page:
            assert page.locator("#recall tbody th").all_text_contents() == decision.data["classes"]
            assert "<script>broke</script>" in page.text_content("#setbacks") and "<i>" in page.title()


def table_of_models(page):
    return [row.split("\t") for row in page.locator("#models tr").all_inner_texts()]


@pytest.mark.parametrize("limit", [{"flops": 4000, "error": 0.2}, {"flops": 15.05, "bytes": 300}], ids=["fits", "none"])
def test_with_no_script_the_verdict_the_warnings_and_the_table_remain(limit, browser, runs, tmp_path):
    decision = ecc.choose(runs, limit=limit, error_cost=0.002, reject_cost=0.001)
    path = write_report(decision, tmp_path)
    with opened(browser, path) as page:
        assert decision.reason not in page.inner_text("#recommendation")
        marked = [[cell.strip().removeprefix("The nearest. ") for cell in row] for row in table_of_models(page)]

    with opened(browser, path, java_script_enabled=False) as page:
        assert page.inner_text("h1") == wording.headline(decision)
        verdict = page.inner_text("#recommendation")
        for sentence in [decision.reason, *relaxing.advice(decision)]:
            assert sentence in verdict
        assert page.locator(".unscripted code").all_inner_texts() == (
            [str(decision.run.folder)] if decision.run else []
        )
        assert page.locator("#warnings li").all_inner_texts() == decision.warnings
        assert len(marked) == 1 + len(decision.points) and sorted(table_of_models(page)) == sorted(marked)
        assert page.locator("button:visible, input:visible, article:visible").count() == 0

        page.set_viewport_size({"width": min(WIDTHS), "height": 850})
        assert page.evaluate("document.documentElement.scrollWidth") <= min(WIDTHS)


def test_the_total_cost_has_a_column_only_while_an_error_has_a_price(browser, runs, tmp_path):
    with opened(browser, ecc.report(runs, tmp_path)) as page:
        unpriced = table_of_models(page)
        assert "Total cost" not in page.inner_text("#models")
        page.fill("#price", "0.5")
        page.get_by_role("button", name="Total cost").click()
        decision = ecc.choose(runs, error_cost=0.5)
        totals = sorted(map(decision.total_cost, decision.points))
        assert page.locator("[data-title='Total cost']").all_inner_texts() == [*map(money_format(decision), totals)]
        page.click("#reset")
        assert table_of_models(page) == unpriced


def test_the_choices_settings_and_every_finer_point_are_on_the_page(browser, digits, tmp_path):
    asked = {"error_cost": 0.01, "reject_cost": 0.004, "refit": True}
    decision = ecc.search(digits, trials=4, models=["tree", "ldc"], folds=False, store=tmp_path, **asked)
    notes = all_notes(decision)
    for topic in ("runner-up", "resampled", "without it", str(decision.refit.folder)):
        assert topic in " ".join(notes)
    with opened(browser, write_report(decision, tmp_path / "out")) as page:
        page.click("#verdict-in-full summary")
        assert page.locator("#verdict-in-full li").all_inner_texts() == notes
        page.click("#settings summary")
        assert decision.choice.label in page.inner_text("#settings p")
        shown = dict(row.split("\t") for row in page.locator("#settings tbody tr").all_inner_texts())
        assert {name: yaml.safe_load(text) for name, text in shown.items()} == decision.choice.settings


def test_when_nothing_fits_it_names_the_limit_that_is_broken(browser, runs, tmp_path):
    least = min(point.flops for point in ecc.choose(runs).points)
    limit = {"flops": least - 0.001, "bytes": 1e6}
    assert f"({least:.8g}) and " in (reason := ecc.choose(runs, limit=limit).reason) and reason.endswith(
        "breaks limit.flops."
    )
    with opened(browser, ecc.report(runs, tmp_path, limit=limit)) as page:
        assert re.fullmatch(r"(?s)FLOPs.*Over the limit of [\d.]+, by 0.00\d+%.*", page.inner_text("#tiles .over"))
        assert "An export adds code" in page.inner_text("#tiles")


def test_a_long_table_sorts_says_what_it_leaves_out_and_prints_whole(browser, tmp_path):
    runs = ecc.sweep([Tree(leaves=n) for n in range(40, 95)], ecc.data.digits(per_class=20), store=tmp_path)
    with opened(browser, ecc.report(runs, tmp_path / "out")) as page:
        rows = page.locator("#models tbody tr")
        assert page.inner_text("#show-all") == f"Show the other {55 - rows.count()} models"
        page.evaluate("addEventListener('beforeprint', () => window.printed = models.tBodies[0].rows.length)")
        assert page.pdf() and page.evaluate("window.printed") == 55
        page.emulate_media(media="print")
        assert page.locator("#audit").is_visible()
        page.emulate_media(media="screen")
        for descending in (False, True):
            page.get_by_role("button", name="Size").first.click()
            sizes = [float(text.split()[0]) for text in page.locator("[data-title=Size]").all_inner_texts()]
            assert sizes == sorted(sizes, reverse=descending)


def test_after_a_search_it_shows_the_best_error_against_time(browser, digits, tmp_path):
    decision = ecc.search(digits, trials=4, models=["tree", "ldc"], folds=False, store=tmp_path, out=tmp_path / "out")
    times, errors = zip(*decision.search.history)
    assert list(times) == sorted(times) and errors[-1] == min(errors) == decision.choice.error_val
    with opened(browser, next(tmp_path.glob("out/*/report.html"))) as page:
        assert page.locator("#progress circle").count() == len(times) and "more time" in page.inner_text("#search p")


def tile(page, title):
    return page.locator("#tiles li", has=page.get_by_text(title, exact=True)).locator("strong").inner_text()


@needs_arm
def test_after_a_search_for_a_chip_the_copied_commands_train_and_export_that_model_and_its_stages_add_up(
    browser, cli, tmp_path
):
    table = write_table(tmp_path / "parts.csv", rows=300)
    data = "data=table", f"data.path={table}", "data.label=defect"
    cli("search", *data, "models=[tree,logistic]", "trials=3", "target=cortex-m0plus", "limit.flash=4kB")
    stored = {run.folder.name: run for run in ecc.stored_runs()}
    choice = report("decision.json")["choice"]
    with opened(browser, report("report.html").absolute()) as page:
        export, _, score, train = copied(page, "#choice")
        [evaluate] = copied(page)
        rows = [row.locator("td").all_inner_texts() for row in page.locator("#choice .stages tbody tr").all()]
        assert page.locator("#choice .stages thead th").all_inner_texts() == ["Stage", "Cycles", "Share", "Flash"]
        assert sum(number(row[0]) for row in rows) == pytest.approx(number(tile(page, "Cycles")), abs=1e-9)
        assert number(tile(page, "Cycles")) == pytest.approx(choice["cycles"], abs=1)
        assert sum(number(row[2]) for row in rows) == choice["flash"]
        flash = tile(page, "Flash")
        advice = page.inner_text("#search")

    assert f"{flash} of flash" in cli(*export)
    cli(*score)
    cli(*train, "store=empty")
    [again] = ecc.stored_runs("empty")
    assert again.result["files"] == stored[again.folder.name].result["files"]
    assert (again.folder / "model.safetensors").read_bytes() == Path(choice["run"], "model.safetensors").read_bytes()

    cli(*evaluate)
    assert report("decision.json")["choice"] == choice
    with opened(browser, report("report.html").absolute()) as page:
        assert page.inner_text("#search") == advice


def test_a_moved_limit_puts_advice_away_and_leaves_the_warnings_about_the_data(browser, tmp_path):
    data = ecc.data.table(write_table(tmp_path / "few.csv", rows=60), "defect")
    with pytest.warns(EccWarning):
        decision = ecc.search(data, trials=2, models=["tree", "ldc"], folds=False, store=tmp_path)
    assert data.warnings and len(decision.warnings) > len(data.warnings)
    with opened(browser, write_report(decision, tmp_path / "out")) as page:
        before = page.inner_text("h1")
        page.fill("#limit-flops", "1M")
        assert page.inner_text("h1") == before
        assert page.locator("#warnings li:visible").all_inner_texts() == caveats.about_the_data(decision)
        assert set(data.warnings) <= set(caveats.about_the_data(decision))
        assert page.locator("#holds-for").is_visible()
        assert page.locator("#search").is_hidden() and "How sure\n" not in page.inner_text("#recommendation")


def test_the_top_box_says_why_and_every_figure_in_it_can_be_typed_back(browser, runs, tmp_path):
    limit = {"flops": 100, "error": 0.9}
    decision = ecc.choose(runs, limit=limit, error_cost=0.01)
    with opened(browser, write_report(decision, tmp_path)) as page:
        headline = page.inner_text("h1")
        assert f"of the {len(decision.ranking)} models within the limits" in page.inner_text("#why")
        assert f"lowest total cost on validation rows, {tile(page, 'Total cost')}" in page.inner_text("#why")
        assert f"seed {decision.run_of(decision.choice).seed}" in page.inner_text("#seed")
        totals = page.locator("[data-title='Total cost']").all_inner_texts()
        assert len({total.partition(" ")[2] for total in totals}) == 1
        page.click("#more summary")
        titles = {"flops": "FLOPs", "bytes": "Size", "error": "Validation error", "total_cost": "Total cost"}
        for name, title in titles.items():
            page.fill(f"#limit-{name}", tile(page, title))
            assert page.inner_text("h1") == headline and page.locator("input:invalid").count() == 0


def test_the_page_reads_units_as_python_does(browser, runs, tmp_path):
    texts = ["20kB", "20 kB", "1.5MB", "200k", "3M", "1,200", "1,2", "5%", "3.33%", "50us", "-1", "€2 per thousand"]
    with opened(browser, ecc.report(runs[:2], tmp_path, error_cost=1)) as page:
        for name, text in itertools.product(["flops", "bytes", "error", "total_cost"], texts):
            found = page.evaluate("([text, name]) => readAmount(text, data.measures[name].units)", [text, name])
            try:
                assert found == MEASURES[name].typed.read(name, text)
            except ecc.EccError:
                assert math.isnan(found)
        page.fill("#limit-bytes", "20kB")
        assert "limit.bytes=20480" in copied(page)[0]
        page.fill("#limit-bytes", "20%")
        assert "Not used" in page.inner_text("#controls") and "limit.bytes" not in page.inner_text("#same-question")


def test_where_one_limit_is_enough_to_relax_only_that_one_is_red_and_the_nearest_is_marked(browser, runs, tmp_path):
    small = min(ecc.choose(runs).points, key=lambda point: point.bytes)
    with opened(browser, ecc.report(runs, tmp_path, limit={"flops": 10, "bytes": small.bytes})) as page:
        assert page.locator("#tiles .over > span:first-child").all_inner_texts() == ["FLOPs"]
        assert page.inner_text("#models .nearest th") == small.name
        assert page.locator("#chart .ring circle").count() == 1 and "nearest" in page.text_content("#chart")
        page.fill("#limit-flops", re.search(r"limit.flops to (\S+) is enough", page.inner_text("#advice"))[1])
        assert page.inner_text("h1") == f"Ship {small.name}" and page.locator("#advice").is_hidden()


# Gives the words of headings that lie on more than one line.
BROKEN_WORDS = """() => [...document.querySelectorAll("h1, h2, h3, h4, thead th, summary")].flatMap(heading => {
  const texts = document.createTreeWalker(heading, NodeFilter.SHOW_TEXT);
  const broken = [];
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
})"""


@pytest.mark.parametrize("width", WIDTHS)
def test_a_click_shows_the_models_name_a_tap_on_the_ring_picks_the_choice_and_no_heading_breaks(
    width, browser, runs, tmp_path
):
    with opened(browser, ecc.report(runs, tmp_path, limit={"flops": 1500}), width, has_touch=True) as page:
        page.get_by_role("button", name="qdc", exact=True).click()
        assert page.inner_text("#picked h3") == "qdc" and 0 <= page.locator("#picked h3").bounding_box()["y"] < 100

        ring = page.locator("#chart .ring circle")
        ring.scroll_into_view_if_needed()
        box = ring.bounding_box()
        for across, down in ((0.5, 0.05), (0.05, 0.5), (0.5, 0.95), (0.95, 0.5)):
            page.touchscreen.tap(box["x"] + across * box["width"], box["y"] + down * box["height"])
            assert page.inner_text("#picked h3") == page.inner_text("#choice h3")

        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert page.evaluate(BROKEN_WORDS) == []
