"""The families of classifiers that a search chooses among, and a stored run's learner."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

from ecc import learners
from ecc.config.configs import require_option
from ecc.errors import require
from ecc.learners import Cascade, Ensemble, Learner, Pipeline, Traits, naming
from ecc.learners.users.wrapping import as_learner
from ecc.runs.record import Run

COMBINERS = {"cascade": Cascade, "ensemble": Ensemble}
Families = dict[str, Any]  # by name: a learner at its defaults, or one of the combiners' classes


def _declared(kind: type) -> Traits:
    """A wrapper's traits depend on what it wraps, so its class has none."""
    traits = getattr(kind, "traits", None)
    return traits if isinstance(traits, Traits) else Traits()


_CLASSES = [own for own in map(vars(learners).get, learners.__all__) if isinstance(own, type) and is_dataclass(own)]
_KINDS: dict[str, Any] = {_declared(own).name or own.__name__.lower(): own for own in _CLASSES}


def our_families() -> Families:
    return {name: kind() for name, kind in _KINDS.items() if _declared(kind).space} | COMBINERS


def chosen(models: Iterable[Any] | str | None, known: Families) -> Families:
    """`models` are names among the `known`, or learners, estimators and modules of the user's own."""
    if models is None:
        return known
    found: Families = {}
    for model in [models] if isinstance(models, str) else models:
        if isinstance(model, str):
            require_option("model", model, sorted(known))
            found[model] = known[model]
        else:
            learner = as_learner(model)
            found[naming.label(learner)] = learner
    require(found.keys() - COMBINERS.keys(), "models must name a family to train. Cascades and ensembles need members.")
    return found


def learner_of(run: Run, families: Families) -> Learner | None:
    """Rebuilt from its record. None for a user's model that is not among the `families`."""
    own = [learner for name, learner in families.items() if name not in COMBINERS]

    def rebuilt(identity: Any) -> Any:
        if isinstance(identity, list):
            return tuple(map(rebuilt, identity))
        if not isinstance(identity, dict):
            return identity
        if "code" in identity or identity[""] not in _KINDS or identity[""] in ("estimator", "module"):
            return _users(identity, own)
        kind, settings = _KINDS[identity[""]], {key: rebuilt(value) for key, value in identity.items() if key}
        return Pipeline(*settings["steps"]) if kind is Pipeline else kind(**settings)

    with suppress(LookupError, TypeError, ValueError):
        learner = rebuilt(run.result["learner"])
        if naming.identity(learner) == run.result["learner"]:
            return learner
    return None


def _users(identity: dict[str, Any], own: list[Learner]) -> Learner:
    for learner in own:
        if (known := naming.identity(learner)) == identity:
            return learner
        if "code" in identity and known.get("code") == identity["code"]:
            settings = {key: tuple(v) if isinstance(v, list) else v for key, v in identity["settings"].items() if key}
            return type(learner)(**settings)
    raise LookupError(identity)
