"""`ecc export`."""

from ecc.cli.config import Composer
from ecc.cli.overrides import Request
from ecc.cli.startup import load_torch
from ecc.errors import one_of, require
from ecc.io.files import as_path, atomic_write
from ecc.io.text import size


def main(request: Request, composer: Composer) -> int:
    config = composer.single(request.single())
    require(config["run"], "Name the run to export, with run=FOLDER. `ecc evaluate` prints the winner's.")
    one_of("format", config["format"], ["c", "onnx"])

    load_torch()
    from ecc.cli.terminal import say
    from ecc.exports import checking, compiler
    from ecc.exports.c.source import sources
    from ecc.runs.classifier import load

    model, out = load(config["run"], rule=config["rule"]), as_path(config["out"])
    x, which = checking.rows_to_check(model)
    labels, lines = None, []
    if config["format"] == "onnx":
        from ecc.exports.onnx_graph import to_onnx

        files = {"model.onnx": to_onnx(model)}
        labels = checking.onnx_labels(files["model.onnx"], x) if config["check"] else None
    else:
        texts = sources(model, config["prefix"])
        files = {name: text.encode() for name, text in texts.items()}
        if config["check"] and compiler.find_compiler():
            with compiler.compiled(texts, f"{config['prefix'].removesuffix('_')}_predict") as program:
                labels = program.labels(x)
                if model.run.bytes < 2**20 and (flash := program.flash_bytes()):
                    lines.append(
                        f"Compiled for size on this machine, code and weights take {size(flash)} ({flash:,} bytes)."
                    )
        elif config["check"]:
            lines.append("Not checked: no C compiler was found. Install one, or set CC.")

    for name, content in files.items():
        with atomic_write(out / name) as scratch:
            scratch.write_bytes(content)
    say(f"Wrote {' and '.join(files)} to {out}")
    for line in lines:
        say(line)
    if labels is not None:
        found, runner = (
            checking.agreement(model, x, labels),
            "The compiled C" if config["format"] == "c" else "onnxruntime",
        )
        same = found.rows - found.differing
        ties = f" Of the {found.differing} that differ, {found.near_ties} are near-ties." * bool(found.differing)
        say(f"{runner} agrees with Python on {same:,} of {found.rows:,} {which} ({same / found.rows:.2%}).{ties}")
        require(
            found.sound or same >= 0.999 * found.rows,
            "The export differs from Python by more than rounding explains. Do not deploy it.",
        )
    return 0
