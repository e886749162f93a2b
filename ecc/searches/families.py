"""The families of classifiers that a search chooses among, and a stored run's learner."""

from collections.abc import Iterable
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
KIND = ""  # the key under which a learner's identity has its name
WRAPPERS = "estimator", "module"  # of a user's model, which no record can bring back


def _declared_traits(kind: type) -> Traits:
    """Returns a class's traits. A wrapper's depend on what it wraps, so its class has the defaults."""
    traits = getattr(kind, "traits", None)
    return traits if isinstance(traits, Traits) else Traits()


def _our_classes() -> dict[str, Any]:
    exported = (getattr(learners, name) for name in learners.__all__)
    classes = [kind for kind in exported if isinstance(kind, type) and is_dataclass(kind)]
    return {_declared_traits(kind).name or kind.__name__.lower(): kind for kind in classes}


_OUR_CLASSES = _our_classes()


def our_families() -> Families:
    """Returns each of our learners that declares a space, and the combiners."""
    return {name: kind() for name, kind in _OUR_CLASSES.items() if _declared_traits(kind).space} | COMBINERS


def named_families(models: Iterable[Any] | str | None, known: Families) -> Families:
    """Returns the families in `models`: names among the `known`, or a user's learners, estimators and modules."""
    if models is None:
        return known
    families: Families = {}
    for model in [models] if isinstance(models, str) else models:
        if isinstance(model, str):
            require_option("model", model, sorted(known))
            families[model] = known[model]
        else:
            learner = as_learner(model)
            families[naming.label(learner)] = learner
    trainable = families.keys() - COMBINERS.keys()
    require(trainable, "models must name a family to train. Cascades and ensembles need members.")
    return families


def learner_of(run: Run, families: Families) -> Learner | None:
    """Rebuilds a run's learner from its record. Returns None for a user's model that is not among the `families`."""
    identity = run.result["learner"]
    known = [learner for name, learner in families.items() if name not in COMBINERS]
    try:
        learner = _rebuilt(identity, known)
    except (LookupError, TypeError, ValueError):
        # Its class is not here, or no longer takes those settings. The run still competes, but is not built on.
        return None
    return learner if naming.identity(learner) == identity else None


def _rebuilt(identity: Any, known: list[Learner]) -> Any:
    """Returns the learner, the tuple or the plain value that a part of a stored identity stands for."""
    if isinstance(identity, list):
        return tuple(_rebuilt(part, known) for part in identity)
    if not isinstance(identity, dict):
        return identity
    if "code" in identity or identity[KIND] not in _OUR_CLASSES or identity[KIND] in WRAPPERS:
        return _users_learner(identity, known)
    kind = _OUR_CLASSES[identity[KIND]]
    settings = {name: _rebuilt(value, known) for name, value in identity.items() if name != KIND}
    return Pipeline(*settings["steps"]) if kind is Pipeline else kind(**settings)


def _users_learner(identity: dict[str, Any], known: list[Learner]) -> Learner:
    """Finds a user's learner among the `known`, as it is or with other settings."""
    for learner in known:
        known_identity = naming.identity(learner)
        if known_identity == identity:
            return learner
        if "code" in identity and known_identity.get("code") == identity["code"]:
            stored = {name: value for name, value in identity["settings"].items() if name != KIND}
            settings = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
            return type(learner)(**settings)
    raise LookupError(identity)
