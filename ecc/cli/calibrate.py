"""`ecc calibrate`."""

import yaml

from ecc.cli.config import Composer
from ecc.cli.overrides import Request, spell
from ecc.cli.startup import load_torch
from ecc.io.files import as_path, write_text


def main(request: Request, composer: Composer) -> int:
    config = composer.single(request.single())

    load_torch()
    from ecc.analysis.economics import Prices
    from ecc.cli.terminal import say
    from ecc.exports import compiler

    assumed = {key: config[key] for key in ("machine_cost", "share", "currency")}
    Prices(**assumed)
    machine, seconds = compiler.machine(), compiler.arithmetic_seconds()
    operation, call = (seconds["add"] + seconds["multiply"]) / 2, (seconds["exp"] + seconds["pow"]) / 2
    measured = {"speed": float(f"{1 / operation:.3g}"), "function_cost": round(call / operation, 1)}
    path = as_path(config["out"])
    path = path if path.suffix in (".yaml", ".yml") else path / "local.yaml"
    write_text(
        path,
        f"# Measured on {machine}:\n{yaml.safe_dump(measured, sort_keys=False)}"
        f"# Assumed; edit them:\n{yaml.safe_dump(assumed, allow_unicode=True, sort_keys=False)}",
    )
    say(f"On {machine}:")
    say(f"  {measured['speed']:.3g} FLOPs a second on blocks too large for the cache (the paper: 1e+07)")
    say(f"  a function call costs {measured['function_cost']} FLOPs (the paper: 2.5)")
    say(f"  a FLOP costs {Prices(**assumed).money(Prices(**assumed, **measured).per_flop)}")  # type: ignore[arg-type]
    say(f"Wrote {path}. Use it with: ecc evaluate {spell('economics', path)}")
    return 0
