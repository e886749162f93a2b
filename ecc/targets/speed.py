"""This machine's speed, measured as the first paper did."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ecc.targets.compiler import call, compiler, fast_flags


def measure_speed() -> dict[str, float]:
    """Measures the FLOPs a second, and the FLOPs that take as long as one call of exp or pow."""
    with TemporaryDirectory(prefix="ecc-") as scratch:
        program = Path(scratch, "speed")
        call([*compiler(), "-std=c99", *fast_flags(), Path(__file__).with_suffix(".c"), "-o", program, "-lm"])
        add, multiply, exp, power = map(float, call([program]).split())
    two_flops = add + multiply  # in seconds
    return {"speed": float(f"{2 / two_flops:.3g}"), "function_cost": round((exp + power) / two_flops, 1)}
