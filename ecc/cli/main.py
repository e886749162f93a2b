"""`ecc COMMAND key=value …`. Heavy packages are imported only once the arguments are known to be sound."""

import importlib
import os
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import nullcontext

import ecc
from ecc.cli.garbage import import_torch, seldom_collected
from ecc.errors import EccError, EccWarning, explain, suggestion
from ecc.io.text import printable

COMMANDS = {
    "search": "Find the best model for some data, within limits and a time",
    "train": "Train one model, a sweep or an experiment",
    "evaluate": "Draw the front of the stored runs, and choose a model",
    "predict": "Label a file with a stored model",
    "score": "Check a model on new labelled data, against its promise or another model",
    "export": "Write a stored model as C or ONNX",
    "calibrate": "Measure this machine's speed, and write a price preset",
}


def main(argv: Sequence[str] | None = None) -> int:
    command, *words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    if command in ("-h", "--help", "help"):
        lines = [f"  {name:<10} {purpose}" for name, purpose in COMMANDS.items()]
        print("usage: ecc COMMAND [key=value ...]\n", *lines, "\nEach command has its own --help.", sep="\n")
        return 0
    if command in ("-V", "--version"):
        print(f"ecc {ecc.__version__}")
        return 0
    try:
        if command not in COMMANDS:
            raise EccError(f"There is no command {command}.{suggestion(command, COMMANDS, 'ecc ')} See ecc --help.")
        with warnings.catch_warnings():
            warnings.simplefilter("default", EccWarning)
            warnings.showwarning = _show_warning
            return _run(command, words)
    except KeyboardInterrupt:
        print("\nStopped. Finished runs are kept; run the command again to do the rest.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (EccError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR"):
            raise
        print(f"Error: {explain(error)}", file=sys.stderr)
        return 1


def _run(command: str, words: list[str]) -> int:
    started = time.monotonic()
    from omegaconf import OmegaConf

    from ecc.cli.config import composing
    from ecc.cli.overrides import Request
    from ecc.cli.plan import plan

    request = Request.parse(words)
    with composing(command, request) as composer:
        if request.help:
            print(composer.help(COMMANDS[command]))
            return 0
        if command == "train":
            rounds = plan(request, composer)
            configs = [point.config for points in rounds for point in points]
        else:
            configs = [composer.single(request.single())]
        if request.show:
            hydras = [{"hydra": composer.choose({})["hydra"]}]
            shown = {"job": configs, "hydra": hydras, "all": hydras + configs}[request.show]
            print("\n".join(map(OmegaConf.to_yaml, shown)))
            return 0
        if command in ("search", "train", "predict", "score", "export"):
            import_torch()
        if command == "search":
            return importlib.import_module("ecc.cli.search").search(configs[0], composer, words, started)
        if command == "train":
            return importlib.import_module("ecc.cli.train").train(rounds, composer, request.multirun)
        with seldom_collected() if command == "evaluate" else nullcontext():
            return getattr(importlib.import_module("ecc.cli.commands"), command)(configs[0])


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {printable(str(message))}", file=sys.stderr, flush=True)
