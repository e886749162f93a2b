"""model.h: what a firmware's author needs to know, and the declarations."""

from dataclasses import dataclass

from ecc.exports.c import building
from ecc.exports.c.integer_header import integer_part
from ecc.exports.c.text import comment, snippet, string
from ecc.exports.inputs import describe_input, describe_integer_input
from ecc.io.text import count, size
from ecc.runs.classifier import Model
from ecc.targets.target import Target

LARGEST_ON_STACK = 2**16


@dataclass(frozen=True)
class Memory:
    """In bytes. `stack` leaves out the arena, and is an estimate on the high side."""

    arena: int
    stack: int
    static: int
    stream: int = 0  # static too, but only in a firmware that pushes readings
    readings: int = 0  # of each channel, that a stream holds


def header(model: Model, prefix: str, memory: Memory, target: Target | None, libm: bool, guarded: bool) -> str:
    run, macro, integer = model.run, prefix.upper(), model.quantiser is not None
    pushing = f"{prefix}_push takes {memory.stream:,} bytes more, and holds {memory.readings:,} readings at a time."
    lines = [
        f"{run.label}, seed {run.seed}, trained on {run.result['data']['name']}.",
        model.promise,
        f"{count(run.flops)} {'operations' if integer else 'FLOPs'} a sample, {size(run.bytes)} of weights.",
        "",
        "Building",
        f"C99 or C++, with no heap. {'Link with -lm' if libm else 'It needs no library'}"
        ", and do not use -ffast-math, which hides NAN.",
        *building.in_words(target, model.judgement.timed_with),
        "",
        "Memory",
        *_memory(memory, macro, f"{prefix}_predict{'_int' * integer}"),
        *[pushing] * bool(memory.stream),
        "",
        f"Input of {prefix}_predict",
        *describe_input(model),
        *(
            [f"If only the columns that had blanks in training ever do, define {macro}_NO_BLANK_GUARD to save a pass."]
            * guarded
        ),
        *(["", f"Input of {prefix}_predict_int", *describe_integer_input(model, f"{macro}_BLANK")] if integer else []),
        "",
        "Classes",
        *(f'  {k} = "{name}"' for k, name in enumerate(model.classes)),
    ]
    answer = "The class with the highest score."
    if model.rule and model.rule.offsets:
        answer = "The class with the highest score, once the metric's threshold is added."
    elif model.rule:
        answer = "The class of least expected cost" + (
            "." if model.rule.reject_cost is None else f", or {macro}_REJECT where declining costs less."
        )
    constants: dict[str, object] = {"MODEL_ID": string(model.id)}
    constants |= {"N_FEATURES": run.result["data"]["features"], "N_CLASSES": len(model.classes), "REJECT": "(-1)"}
    constants |= {"ARENA_BYTES": memory.arena, "RAM_BYTES": memory.arena + memory.stack + memory.static + memory.stream}
    if signal := model.signal:
        constants |= {"N_CHANNELS": len(signal.channels), "WINDOW": signal.window, "HOP": signal.hop, "WAITING": "(-2)"}
    defines = [f"#define {macro}_{name} {value}" for name, value in constants.items()]
    if memory.arena > LARGEST_ON_STACK:
        defines += [f"#ifndef {macro}_STATIC_ARENA", f"#define {macro}_STATIC_ARENA", "#endif"]
    about = "\n".join(f" * {comment(line)}".rstrip() for line in lines)
    holes = {"about": about, "defines": "\n".join(defines), "answer": answer, "integer": integer_part(model, prefix)}
    more = _fetching_part(model, prefix) + _pushing_part(model, prefix)
    return snippet("model.h", prefix=prefix, macro=macro, more=more, **holes) + "\n"


def _memory(memory: Memory, macro: str, entry: str) -> list[str]:
    total = (
        f"{entry} needs at most about {memory.arena + memory.stack + memory.static:,} bytes of RAM, besides its input."
    )
    arena = [f"Of those, {memory.arena:,} are the arena, which all stages' buffers share."] * bool(memory.arena)
    if memory.static or memory.arena > LARGEST_ON_STACK:
        return [total, *arena, "It keeps large buffers in static memory, so call it from one thread at a time."]
    static = [f"Define {macro}_STATIC_ARENA to take the arena off the stack; then only one thread may."] * bool(arena)
    return [total, *arena, "It keeps no state, so any thread may call it.", *static]


def _fetching_part(model: Model, prefix: str) -> str:
    if not model.priced:
        return ""
    kind, predict = ("float", "predict") if model.quantiser is None else (f"{prefix}_input_t", "predict_int")
    return "\n" + snippet("fetch.h", prefix=prefix, kind=kind, predict=predict) + "\n"


def _pushing_part(model: Model, prefix: str) -> str:
    if model.signal is None:
        return ""
    holes = {"integer": "", "suffix": "", "kind": "float", "wide": "float"}
    if model.quantiser is not None:
        integer = f"\n/* With no floating point. */\nint {prefix}_push_int(const {prefix}_input_t *reading);\n"
        holes = {"integer": integer, "suffix": "_int", "kind": f"{prefix}_input_t", "wide": "int32_t"}
    return "\n" + snippet("push.h", prefix=prefix, macro=prefix.upper(), **holes) + "\n"
