"""What the page calls each figure, model and stage, and how it explains them to a newcomer."""

import re
from dataclasses import replace

from ecc import measures
from ecc.analysis.comparison import Comparison
from ecc.io.text import plural
from ecc.measures import MEASURES, Measure
from ecc.reports import wording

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


def shown_measures(decision: Comparison) -> dict[str, Measure]:
    """Gives the costs that these models have or that the question names, and then the error and the total cost."""
    shown = {
        name: MEASURES[name]
        for name in measures.costs()
        if decision.question.asks_about(name) or any(point.means[name] is not None for point in decision.points)
    }
    error = wording.measure(decision) if decision.metric else f"{wording.rows(decision)} error"
    shown["error"] = replace(MEASURES["error"], title=error[0].upper() + error[1:])
    return shown | {"total_cost": MEASURES["total_cost"]}


def main_figures(decision: Comparison) -> list[str]:
    """Those that are shown though they have no limit."""
    names = ["flash", "ram", "instructions", "cycles"] if decision.question.target else ["flops", "bytes"]
    return names + [name for name in ("latency_us", "input_cost") if name in shown_measures(decision)]
