"""What the benchmarks share."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ecc.data import Data
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Trainer
from ecc.stages import Chain

LABELS = {"adult": "income", "magic": "particle", "letter": "lettr", "satellite": "classes"}


def file(pattern: str) -> Path:
    return next(Path(os.environ["ECC_DATA"], "tables").glob(f"{pattern}.csv*"))


def fastest(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """Returns the least time in seconds that `work` takes, and its result."""
    time.sleep(0.3)  # lets the last library's threads stop spinning
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def in_turns(works: Sequence[Callable[[], Any]], turns: int, repeats: int = 1) -> list[tuple[float, Any]]:
    """Calls `fastest` on each work. They take turns, so that a busy spell of the machine falls on all of them."""
    timed = [[fastest(work, repeats) for work in works] for _ in range(turns)]
    return [min(timings, key=lambda timing: timing[0]) for timings in zip(*timed)]


def fitting(learner: Any, data: Data, seed: int = 0, device: str = "cpu") -> Callable[[], Chain]:
    """Returns a function that fits the learner, and shares no work with any other fit."""
    trainer = Trainer(data, seed, torch.device(device), SharedWork())

    def fit() -> Chain:
        trainer.shared.clear()
        return trainer.fit(learner).model

    return fit


def labels(model: Chain, x: np.ndarray) -> np.ndarray:
    return model.map(torch.from_numpy(x).to(next(model.parameters()).device)).argmax(dim=1).cpu().numpy()


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints a table in Markdown, each row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"
