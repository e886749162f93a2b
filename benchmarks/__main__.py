import argparse
import importlib

from ecc.execution.memory import reuse_freed_memory

USUAL = "speed", "stacks", "exported", "overheads"
PARTS = (
    *USUAL,
    "tables",
    "scale",
    "frontier",
    "chips",
    "search",
    "minute",
    "suite",
    "series",
    "files",
    "networks",
    "signals",
    "events",
    "unknown",
    "boards",
    "memory",
    "page",
    "gpu",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints the tables that the documentation quotes.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default {', '.join(USUAL)}")
    parts = parser.parse_args().parts or USUAL
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    reuse_freed_memory()  # as the command line does; the peers share this process, and gain alike
    for part in parts:
        importlib.import_module(f"benchmarks.{part}").main()
