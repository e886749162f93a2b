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
from ecc.searches.families import COMBINERS, Families, named_families, our_families
from ecc.searches.interface import run_search
from ecc.searches.settings import SearchSettings

# Exit statuses.
NOTHING_FITS = 3
STOPPED = 130


def search(config: Config, composer: Composer, words: list[str], started: float) -> int:
    """Runs the search and prints its verdict. Its time counts from when the command `started`."""
    settings = _settings(config, composer, words)
    question = Question.of(**question_of(config))
    families = named_families(config["models"], _families(composer))
    time = replace(settings.start_clock(), start=started)
    progress = Progress(sys.stdout)
    reuse_freed_memory(large_blocks=False)
    decision, setbacks = run_search(settings, time, lambda: DataSets()(config["data"]), question, families, progress)

    from ecc.reports.folder import write_report  # matplotlib is slow to import

    page = write_report(decision, as_path(config["out"]), setbacks)
    say()
    show_decision(decision, current=False)
    show_failures([setback for setback in setbacks if setback.kind == Status.FAILED])
    say(f"Report: {page}")
    if decision.search and decision.search.interrupted:
        return STOPPED
    return NOTHING_FITS if decision.choice is None else 0


def _settings(config: Config, composer: Composer, words: list[str]) -> SearchSettings:
    """Reads the settings. With `trials`, the default `time` does not hold, and only one that was typed does."""
    timed = config["trials"] is None or any(word.startswith("time=") for word in words)
    settings = SearchSettings(
        time=config["time"] if timed else None,
        store=as_path(config["store"]),
        command=shlex.join(["ecc", "search", *words]),
        teacher=as_learner(instantiate(config["teacher"], "teacher")) if config["teacher"] else None,
        **{key: config[key] for key in ("trials", "seed", "jobs", "device", "arithmetic", "folds", "refit")},
    )
    launcher = launcher_for(composer, {})
    if launcher and launcher.name == "joblib":  # its processes are ours already
        return replace(settings, jobs=settings.jobs or launcher.count)
    return replace(settings, launcher=launcher)


def _families(composer: Composer) -> Families:
    """Returns our families, and those of the user's conf/model."""
    families = our_families()
    models = Composer("train", [], composer.folder)
    for name in models.options("model"):
        if composer.folder and name not in COMBINERS and (composer.folder / "model" / f"{name}.yaml").exists():
            try:
                families[name] = as_learner(instantiate(models.single({"model": name})["model"], "model"))
            except EccError as error:
                warn(f"model={name} is left out: {error}")
    return families
