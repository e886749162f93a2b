"""`ecc COMMAND key=value …`. Heavy packages are imported only once the arguments are known to be sound."""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence

from ecc.errors import EccError, EccWarning, suggestion
from ecc.io.text import printable

COMMANDS = {
    "train": "Train one model, a sweep or an experiment",
    "evaluate": "Draw the front of the stored runs, and choose a model",
    "predict": "Label a file with a stored model",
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
    try:
        if command not in COMMANDS:
            raise EccError(f"There is no command {command}.{suggestion(command, COMMANDS, 'ecc ')} See ecc --help.")
        from ecc.cli.config import Composer
        from ecc.cli.overrides import Request

        request = Request.parse(words)
        with Composer(command, request.config_dir) as composer, warnings.catch_warnings():
            warnings.simplefilter("always", EccWarning)
            warnings.showwarning = lambda message, *_, **__: print(
                f"Warning: {printable(str(message))}", file=sys.stderr
            )
            if request.help:
                print(composer.help(COMMANDS[command]))
                return 0
            return importlib.import_module(f"ecc.cli.{command}").main(request, composer)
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


def explain(error: BaseException) -> str:
    """Any failure as one message."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    elif isinstance(error, MemoryError) or any(
        hint in str(error) for hint in ("out of memory", "allocate memory", "bad_alloc")
    ):
        text = "It ran out of memory. Lower data.per_class, or choose a smaller model."
    else:
        text = str(error) if isinstance(error, EccError) else f"{type(error).__name__}: {error}"
    return "\n".join(map(printable, text.splitlines()))
