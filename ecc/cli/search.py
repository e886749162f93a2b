"""`ecc search`."""

import shlex
import sys
from dataclasses import replace

from ecc.analysis.question import Question
from ecc.cli.commands import question_of
from ecc.cli.config import Composer
from ecc.cli.launcher import launcher_for
from ecc.cli.summary import say, show_decision, show_failures
from ecc.config.configs import Config
from ecc.config.data_sets import DataSets
from ecc.config.instantiating import instantiate
from ecc.errors import EccError, warn
from ecc.execution.memory import reuse_freed_memory
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.learners.users.wrapping import as_learner
from ecc.runs.record import Status
from ecc.searches.families import COMBINERS, Families, chosen, our_families
from ecc.searches.interface import Plan, carry_out

NOTHING_FITS, STOPPED = 3, 130


def search(config: Config, composer: Composer, words: list[str], started: float) -> int:
    timed = config["trials"] is None or any(word.startswith("time=") for word in words)
    settings = {key: config[key] for key in ("trials", "seed", "jobs", "device", "arithmetic", "folds", "refit")}
    plan = Plan(config["time"] if timed else None, store=as_path(config["store"]), **settings)
    plan = replace(plan, command=shlex.join(["ecc", "search", *words]))
    if (launcher := launcher_for(composer, {})) and launcher.name == "joblib":  # its processes are ours already
        plan = replace(plan, jobs=plan.jobs or launcher.count)
    else:
        plan = replace(plan, launcher=launcher)
    question, families = Question.of(**question_of(config)), chosen(config["models"], _families(composer))
    pace = replace(plan.pace(), start=started)
    reuse_freed_memory(large_blocks=False)
    # No name holds the data here, so that the search can free its rows.
    decision, failures = carry_out(plan, pace, DataSets()(config["data"]), question, families, Progress(sys.stdout))

    from ecc.reports.folder import write_report  # matplotlib is slow to import

    page = write_report(decision, as_path(config["out"]), failures)
    say()
    show_decision(decision, current=False)
    show_failures([own for own in failures if own.kind == Status.FAILED])
    say(f"Report: {page}")
    if decision.search and decision.search.interrupted:
        return STOPPED
    return NOTHING_FITS if decision.choice is None else 0


def _families(composer: Composer) -> Families:
    """Ours, and those of the user's conf/model."""
    families = our_families()
    models = Composer("train", [], composer.folder)
    for name in models.options("model"):
        if composer.folder and name not in COMBINERS and (composer.folder / "model" / f"{name}.yaml").exists():
            try:
                families[name] = as_learner(instantiate(models.single({"model": name})["model"], "model"))
            except EccError as error:
                warn(f"model={name} is left out: {error}")
    return families
