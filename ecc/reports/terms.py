"""What the page calls each figure, model and stage, and how it explains them to a newcomer."""

import re
from dataclasses import dataclass
from typing import Literal

from ecc.analysis.comparison import Comparison
from ecc.io.text import plural
from ecc.reports import wording


@dataclass(frozen=True)
class Term:
    title: str
    format: Literal["count", "size", "percent", "money"]
    meaning: str


FIGURES = {
    "flash": Term("Flash", "size", "The code and constants that it adds to a firmware."),
    "ram": Term("RAM", "size", "Its static data and its deepest stack."),
    "instructions": Term("Instructions", "count", "For one sample, on average, counted on an emulated chip."),
    "cycles": Term("Cycles", "count", "For one sample, on average, estimated from the core's published timings."),
    "cycles_worst": Term("Cycles at worst", "count", "The most that any of the measured samples took."),
    "flops": Term("FLOPs", "count", "Arithmetic operations for one sample, on average."),
    "flops_worst": Term("FLOPs at worst", "count", "The most that any one sample can take. Some models stop early."),
    "flops_paper": Term("FLOPs by the paper", "count", "By the formulas of de Ridder, Pękalska and Duin."),
    "bytes": Term(
        "Size",
        "size",
        "Its weights alone. An export adds code, and may be twice this or more. Evaluate with a target to measure it.",
    ),
    "latency_us": Term("Microseconds", "count", "The time that its C takes for one sample."),
    "input_cost": Term("Input cost", "count", "The mean price of the columns that it reads for one sample."),
}
FAMILIES = {
    "ldc": "A linear discriminant: one weighted sum of the inputs for each class.",
    "fisherc": "Fisher's discriminant: one weighted sum of the inputs for each class.",
    "logistic": "Logistic regression: one weighted sum of the inputs for each class.",
    "qdc": "A quadratic discriminant: each class is a Gaussian with a shape of its own.",
    "knnc": "Nearest neighbours: the training rows that are most like a sample vote.",
    "kaesa": "Nearest neighbours, with a table that spares some of the distances.",
    "svc": "A support vector machine, which compares a sample with some of the training rows.",
    "perceptron": "A kernel perceptron, which compares a sample with the training rows that it once got wrong.",
    "reduced": "A support vector machine that was shrunk to a few vectors.",
    "protonn": "A sample is projected, and compared with a few learned prototypes.",
    "mlp": "A neural network of dense layers.",
    "lenet": "A small convolutional neural network.",
    "convnet": "A convolutional neural network.",
    "tree": "One decision tree.",
    "forest": "A random forest: many decision trees vote.",
    "extra_trees": "Many decision trees with random splits vote.",
    "boosted": "Boosted decision trees, each of which corrects those before it.",
    "ensemble": "An ensemble: the mean answer of several models.",
    "cascade": "A cascade: a cheap model answers the samples that it is sure of, and passes the rest to a better one.",
}
_SETTINGS = {
    r"^(statistics|spectrum|logmel|mfcc)\b": "A front end first turns each window of the signal into features.",
    r" lead=": "It stops early once one class is clearly ahead.",
    r" int\d\b": "It works in integers alone.",
}
_STAGES = {
    r"Spectrogram|\d+ statistics": "front end",
    r"Affine|SparseAffine": "weighted sums",
    r"Conv": "filters",
    r"Scale|Rescale": "scaling",
    r"Encode": "blanks and categories",
    r"Quantise": "inputs to integers",
    r"Dequantise": "scores from integers",
    r"Sum$": "all its members",
    r"Decide": "picking the top score",
}


def about(family: str, label: str) -> str:
    """What kind of model it is. A family of the user's own gets no sentence."""
    notes = (sentence for pattern, sentence in _SETTINGS.items() if re.search(pattern, label))
    return " ".join(filter(None, [FAMILIES.get(family), *notes]))


def plain_stage_name(described: str) -> str:
    """Names a stage, from how a run's record describes it."""
    if found := re.fullmatch(r"(Forest|Trees) of (\d+), ([\d,]+) nodes", described):
        trees = int(found[2])
        splits = plural(int(found[3].replace(",", "")), "split")
        if trees == 1:
            return f"One tree with {splits}"
        return f"{trees:,} trees {'that vote' if found[1] == 'Forest' else 'that add up'}, with {splits} in all"
    return described


def stage_name(described: str) -> str:
    """Names a stage for a newcomer, with what it is for."""
    role = next((role for pattern, role in _STAGES.items() if re.match(pattern, described)), None)
    return f"{described} ({role})" if role else plain_stage_name(described)


def terms(decision: Comparison) -> dict[str, Term]:
    """For the figures that these models have, or that the question names."""
    asked, rows = decision.question, wording.rows(decision)
    named = {asked.cost, *asked.limit.given()}
    had = {name for name in FIGURES if name in named or any(point.means[name] is not None for point in decision.points)}
    error = wording.measure(decision) if decision.metric else f"{rows} error"
    return {name: term for name, term in FIGURES.items() if name in had} | {
        "error": Term(error[0].upper() + error[1:], "percent", "On the rows that choose."),
        "total_cost": Term("Total cost", "money", f"Mistakes on {rows} rows, computing and any priced columns."),
    }


def main_figures(decision: Comparison) -> list[str]:
    """Those that are shown though they have no limit."""
    names = ["flash", "ram", "instructions", "cycles"] if decision.question.target else ["flops", "bytes"]
    return names + [name for name in ("latency_us", "input_cost") if name in terms(decision)]
