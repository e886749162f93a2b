"""The report's page with 1,000 runs: its size, and how soon Chromium draws a moved limit."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import ecc
from benchmarks.measuring import duration, table
from ecc.io.text import size
from ecc.learners import LDC, ExtraTrees, Tree

# The milliseconds from each move of a slider until its frame has been drawn, and those of a frame with no move.
MOVES = """async () => {
  const slider = document.querySelector("#limit-flops + input");
  const drawn = async move => {
    await new Promise(done => setTimeout(done, 50));
    const start = performance.now();
    move();
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
  };
  const times = [];
  slider.scrollIntoView({block: "center"});
  for (let step = 195; step > 0; step -= 5) {
    slider.value = step;
    times.push([await drawn(() => slider.dispatchEvent(new Event("input"))), await drawn(() => {})]);
  }
  return times;
}"""


def pages(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yields two pages of 1,000 runs, each with its name."""
    data = ecc.data.digits()
    store = folder / "runs"
    forests = [ExtraTrees(trees=trees, leaves=leaves) for trees in range(1, 11) for leaves in range(10, 160, 3)]
    trees = [Tree(leaves=leaves) for leaves in range(2, 252)]
    discriminants = [LDC(shrinkage=step / 251) for step in range(1, 251)]
    learners = [*forests, *trees, *discriminants]
    yield "1,000 models", ecc.report(ecc.sweep(learners, data, store=store), folder / "models")
    seeded = ecc.sweep(forests[::10], data, seeds=range(20), store=store)
    yield "50 models with 20 seeds", ecc.report(seeded, folder / "seeds")


def rows(folder: Path) -> Iterator[tuple[str, ...]]:
    """Yields each page's size and its times."""
    for name, path in pages(folder):
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(path.as_uri())
            moved, idle = np.array(page.evaluate(MOVES)).T / 1000
        times = np.median(moved), moved.max(), np.median(idle)
        yield name, size(path.stat().st_size), *map(duration, times)


def main() -> None:
    with TemporaryDirectory() as folder:
        header = "Runs", "Page", "A moved limit, median", "At worst", "A frame with no move"
        table("The report's page in Chromium.", header, list(rows(Path(folder))))
