"""Stages as a safetensors file: tensors, and their structure as JSON in its header. Nothing is pickled."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from ecc.errors import require
from ecc.stages.base import Stage, narrowest


def to_bytes(stage: Stage) -> bytes:
    tensors: dict[str, Tensor] = {}

    def encode(value: Any, path: str) -> Any:
        if isinstance(value, Tensor):
            tensors[path] = value.detach().cpu().to(narrowest(value), copy=True).contiguous()
            return {"tensor": path, "index": not value.is_floating_point() and value.element_size() == 8}
        if isinstance(value, Stage):
            fields = {name: encode(field, f"{path}.{name}") for name, field in value.fields().items()}
            kind = type(value)
            return {"stage": kind.__name__, "fields": fields} | ({} if _is_ours(kind) else {"module": kind.__module__})
        if isinstance(value, list):
            return [encode(element, f"{path}.{i}") for i, element in enumerate(value)]
        return value

    structure = encode(stage, "model")
    return save(tensors, metadata={"structure": json.dumps(structure)})


def on_host(value: Any) -> Any:
    """Copies a stage to the CPU. Unlike `.cpu()`, this leaves alone the parts that it shares with other models."""
    if isinstance(value, Stage):
        return value.replace(**{name: on_host(field) for name, field in value.fields().items()})
    if isinstance(value, list):
        return [on_host(element) for element in value]
    return value.cpu() if isinstance(value, Tensor) else value


def defined_stages(base: type[Stage] = Stage) -> list[type[Stage]]:
    """Lists every subclass that this program has defined: ours, and those of the user's imported modules."""
    return [kind for child in base.__subclasses__() for kind in (child, *defined_stages(child))]


def read(path: Path, kinds: Sequence[type[Stage]]) -> Any:
    with safe_open(path, framework="pt") as file:

        def decode(value: Any) -> Any:
            if isinstance(value, list):
                return [decode(element) for element in value]
            if not isinstance(value, dict):
                return value
            if "tensor" in value:
                tensor = file.get_tensor(value["tensor"]).clone()
                return tensor.long() if value["index"] else tensor
            kind = _kind(value["stage"], value.get("module"), kinds, path)
            return kind(**{name: decode(field) for name, field in value["fields"].items()})

        return decode(json.loads(file.metadata()["structure"]))


def _kind(name: str, module: str | None, kinds: Sequence[type[Stage]], path: Path) -> type[Stage]:
    """Finds a stored stage's class. Only a user's is saved with its module, so it is never taken for one of ours."""
    named = [kind for kind in reversed(kinds) if kind.__name__ == name and not (module and _is_ours(kind))]
    require(named, f"{path} has a stage {name} that is not known. Import {module or 'its module'} first.")
    return max(named, key=lambda kind: (_is_ours(kind), kind.__module__ == module))


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("ecc.")
