"""One run in the terminal: its errors, and the three counts stage by stage."""

from ecc.cli.terminal import say, show_table, warn
from ecc.record import Run
from ecc.text import count, percent, size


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
        [row["stage"], count(row["flops"]), count(row["flops_fvcore"]), "", count(row["macs_fvcore"]), size(row["bytes"])]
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
