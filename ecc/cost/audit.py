"""An independent count of stages: fvcore traces a module, and each operator is priced by `rules`."""

import warnings
from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ecc.cost.ops import Ops
from ecc.cost.rules import FREE, RULES, Shape

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # fvcore.nn calls the deprecated torch.jit.script on import
    from fvcore.nn import FlopCountAnalysis, jit_handles

# fvcore's own counts of multiply-adds.
STOCK_HANDLERS = {
    "linear": jit_handles.linear_flop_jit,
    "addmm": jit_handles.addmm_flop_jit,
    "mm": jit_handles.matmul_flop_jit,
    "matmul": jit_handles.matmul_flop_jit,
    "bmm": jit_handles.bmm_flop_jit,
    "_convolution": jit_handles.conv_flop_jit,
}


class Uncounted(Exception):
    """An operator has no rule. Its cost is unknown, not zero."""


@dataclass(frozen=True)
class Traced:
    ops: Ops
    macs: float  # stock fvcore's figure: multiply-adds of products and convolutions alone


def trace(module: nn.Sequential, sample: Tensor) -> list[Traced]:
    """Counts what each child of `module` does for one row."""
    analysis = FlopCountAnalysis(module, sample)
    # Also clears the list of operators, relu and max among them, that fvcore passes over in silence.
    analysis.clear_op_handles()
    analysis.set_op_handle(**{f"aten::{name}": None for name in FREE})
    for in_place in ("", "_"):
        analysis.set_op_handle(**{f"aten::{name}{in_place}": partial(_handle, name) for name in RULES})
    analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False).tracer_warnings("none")
    with torch.no_grad():
        counts = analysis.by_module_and_operator()
    if unknown := analysis.unsupported_ops():
        raise Uncounted(", ".join(sorted(unknown)))
    children = [counts[analysis.canonical_module_name(str(i))] for i in range(len(module))]
    return [Traced(Ops(child["mul"], child["add"], child["cmp"], child["fn"]), child["macs"]) for child in children]


def _handle(name: str, inputs: list[Any], outputs: list[Any]) -> Counter[str]:
    counts = Counter(asdict(RULES[name]([_argument(value) for value in inputs], _argument(outputs[0]))))
    if stock := STOCK_HANDLERS.get(name):
        macs = stock(inputs, outputs)
        counts["macs"] = int(sum(macs.values()) if isinstance(macs, Counter) else macs)
    return counts


def _argument(value: Any) -> Any:
    if value.isCompleteTensor():
        return Shape(value.type().sizes())
    if value.node().kind() == "prim::ListConstruct":
        return [_argument(element) for element in value.node().inputs()]
    return value.toIValue()
