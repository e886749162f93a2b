"""What each mistake costs, and the decision rule that makes the expected cost least."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ecc.cost import Ops
from ecc.errors import EccError, UnknownClass, listing, require, suggestion
from ecc.io.files import read_json
from ecc.scores.calibration import Calibration

REJECT = -1


@dataclass(frozen=True)
class Rule:
    """Answers with the class of least expected cost, or `REJECT` where that exceeds `reject_cost`."""

    classes: tuple[str, ...]
    costs: tuple[tuple[float, ...], ...]  # true class × answer
    priors: tuple[float, ...] | None = None  # of the classes in deployment
    reject_cost: float | None = None

    @classmethod
    def of(
        cls,
        classes: Sequence[str],
        error_cost: float | None,
        costs: Mapping[Any, Any] | None,
        priors: Mapping[Any, float] | None,
        reject_cost: float | None,
    ) -> "Rule":
        """`costs[true][answer]` prices one mistake, and `costs[true]` any. The rest cost `error_cost`, or 1."""
        matrix = (1.0 if error_cost is None else error_cost) * (1 - np.eye(len(classes)))
        for true, row in (costs or {}).items():
            i = _place(true, classes, "economics.costs")
            prices = row if isinstance(row, Mapping) else dict.fromkeys(set(classes) - {classes[i]}, row)
            for answer, price in prices.items():
                matrix[i, _place(answer, classes, "economics.costs")] = _amount(price, "economics.costs")
        shares = None if priors is None else _shares(priors, classes)
        return cls(tuple(classes), tuple(map(tuple, matrix.tolist())), shares, reject_cost)

    def shifted(self, calibration: Calibration, counts: Any) -> Calibration:
        """A calibration fitted on rows with these class `counts`, moved to the deployment priors."""
        if self.priors is None:
            return calibration
        shift = np.log(np.maximum(self.priors, 1e-30) / np.maximum(counts, 1))
        return Calibration(calibration.gain, tuple((calibration.offsets + shift - shift.max()).tolist()))

    def among(self, kept: Sequence[int] | np.ndarray) -> "Rule":
        """For a model that knows only these classes, and whose calibration holds the priors already."""
        costs = tuple(tuple(self.costs[k][j] for j in kept) for k in kept)
        return Rule(tuple(self.classes[k] for k in kept), costs, None, self.reject_cost)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        expected = probabilities @ np.array(self.costs)
        if self.reject_cost is None:
            return expected.argmin(axis=1)
        return np.where(expected.min(axis=1) > self.reject_cost, REJECT, expected.argmin(axis=1))

    def losses(self, y: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Each row's cost, weighted so that their mean is the cost under the deployment priors."""
        return np.where(answers == REJECT, self.reject_cost or 0, np.array(self.costs)[y, answers]) * self.weights(y)

    def weights(self, y: np.ndarray) -> np.ndarray:
        weights = np.ones(len(y)) if self.priors is None else np.array(self.priors)[y] / np.bincount(y)[y]
        return weights / (weights.mean() or 1)

    def ops(self) -> Ops:
        """What it adds to a model: a softmax, each answer's expected cost, the least of them, and the reject test."""
        c = len(self.classes)
        return Ops(mul=c + c * c, add=3 * c + c * c, cmp=c, fn=c) + Ops(mul=1, cmp=1) * (self.reject_cost is not None)

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, **asdict(self)}

    @classmethod
    def read(cls, path: Path) -> "Rule":
        """From rule.json, decision.json, or the report folder that holds them."""
        path = path / "decision.json" if path.is_dir() else path
        try:
            saved = read_json(path)
            saved = saved.get("rule", saved)
            require(saved, f"{path} has no rule. Evaluate with economics.costs, .priors or .reject_cost to get one.")
            classes, priors = tuple(saved["classes"]), saved["priors"] and tuple(saved["priors"])
            costs = np.array(saved["costs"], dtype=float).reshape(len(classes), len(classes))
            return cls(classes, tuple(map(tuple, costs.tolist())), priors, saved["reject_cost"])
        except EccError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise EccError(f"{path} is not a rule. Name the rule.json that evaluate wrote.") from None


def _shares(priors: Mapping[Any, float], classes: Sequence[str]) -> tuple[float, ...]:
    shares = np.full(len(classes), np.nan)
    for name, share in priors.items():
        shares[_place(name, classes, "economics.priors")] = _amount(share, "economics.priors")
    missing, given = np.isnan(shares), np.nansum(shares)
    require(given > 0 or missing.any(), "economics.priors are all zero.")
    require(given <= 1 or not missing.any(), "economics.priors add up to over 1, and leave out some classes.")
    shares[missing] = (1 - given) / max(missing.sum(), 1)
    return tuple((shares / shares.sum()).tolist())


def _place(name: Any, classes: Sequence[str], key: str) -> int:
    if str(name) not in classes:
        hint = suggestion(str(name), classes)
        raise UnknownClass(f'{key} names "{name}", but the classes are {listing(classes)}.{hint}')
    return list(classes).index(str(name))


def _amount(value: Any, key: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = np.nan
    require(0 <= number < np.inf, f"{key} holds {value}, which is not a number of 0 or more.")
    return number
