"""Runs and decisions in the terminal."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ecc.cli.terminal import say, show_table, warn
from ecc.io.text import count, percent, plural, size
from ecc.runs.record import Failure, Run

if TYPE_CHECKING:
    from ecc.analysis.decision import Decision


def show_run(run: Run, reused: bool) -> None:
    how = "reused; force=true trains it again" if reused else f"trained in {run.fit_seconds:.2f} s on {run.device}"
    say(f"\n{run.label}, seed {run.seed}: {how}".lstrip())
    for name, error, rows in (
        ("training", run.error_train, run.n_train),
        ("validation", run.error_val, run.n_val),
        ("test", run.error_test, run.n_test),
    ):
        if rows:
            say(f"  {name + ' error':<17}{percent(error):>7}  ({round(error * rows):,} of {rows:,})")
    facts = {"parameters": run.parameters, "support_vectors": run.support_vectors, **run.result["facts"]}
    for name, value in facts.items():
        if name == "members":
            say(f"  members: {'; '.join(value)}")
        elif isinstance(value, int | float):
            say(f"  {name.replace('_', ' ')}: {count(value)}")
    say()
    rows = [
        [
            row["stage"],
            count(row["flops"]),
            count(row["flops_fvcore"]),
            "",
            count(row["macs_fvcore"]),
            size(row["bytes"]),
        ]
        for row in run.result["stages"]
    ]
    totals = [count(value) for value in (run.flops, run.flops_fvcore, run.flops_paper, run.macs_fvcore)]
    header = ["Stage", "FLOPs, ours", "fvcore", "paper", "stock fvcore (multiply-adds)", "Bytes"]
    show_table(header, [*rows, ["Total", *totals, size(run.bytes)]])
    if run.flops is None:
        say(f"Its FLOPs are missing: {run.result['foreign']}")
    elif run.flops_fvcore is None:
        measured = f"{count(run.flops_test)} on test rows, at most {count(run.flops_worst)}"
        say(f"Its cost is counted while it runs, not traced: {measured}.")
    if "warning" in facts:
        warn(facts["warning"])
    say(f"Stored in {run.folder}")


def show_decision(decision: "Decision") -> None:
    from ecc.analysis import wording

    asked, shown = decision.question, decision.front
    say(
        f"{decision.data['name']}: {plural(len(decision.points), 'model')}, "
        f"{len(shown)} on the front by {wording.rows(decision)} error"
    )
    if decision.choice and decision.choice not in shown:
        shown = [*shown, decision.choice]
    ranges = {win.point: wording.price_range(decision, win) for win in decision.wins}
    columns: dict[str, Callable[[Any], str] | None] = {
        "Model": lambda point: ("* " if point is decision.choice else "  ") + point.short_label,
        "FLOPs": lambda point: count(point.flops),
        "Paper's": (lambda point: count(point.flops_paper)) if asked.cost == "flops_paper" else None,
        "Size": lambda point: size(point.bytes),
        "µs": (lambda point: count(point.latency_us)) if any(point.latency_us for point in shown) else None,
        "Validation": (lambda point: percent(point.error_val)) if decision.part == "val" else None,
        "Test (95%)": lambda point: wording.with_interval(point, "test"),
        "Total cost": (lambda point: asked.prices.money(decision.total_cost(point))) if asked.priced else None,
        "Wins at error price": lambda point: ranges.get(point, ""),
    }
    used = {title: cell for title, cell in columns.items() if cell}
    if shown:
        show_table(list(used), ([cell(point) for cell in used.values()] for point in shown))
    say()
    for line in (decision.reason, *wording.cost_notes(decision), *wording.certainty(decision)):
        say(line)
    for line in decision.warnings:
        if line not in decision.reason:
            warn(line)
    if decision.run:
        say(f"Run: {decision.run.folder}")


def show_failures(failures: Sequence[Failure]) -> None:
    for failure in sorted(failures, key=lambda failure: failure.kind != "skipped"):
        say(
            f"{failure.kind}: {failure.label}{'' if failure.seed is None else f', seed {failure.seed}'}: "
            f"{failure.reason}"
        )
