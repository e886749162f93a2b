"""model.c and model.h."""

import re
from dataclasses import dataclass
from typing import get_args

import numpy as np
import torch

from ecc.errors import one_of, require
from ecc.exports.c import avr, stages
from ecc.exports.c.decisions import decision
from ecc.exports.c.header import Memory, header
from ecc.exports.c.integer_elementwise import quantised
from ecc.exports.c.signals.stream import StreamWriter
from ecc.exports.c.text import comment, indent, literal, loop, snippet, string
from ecc.exports.c.writer import FRAME_BYTES, CType, Layout, Routine, Row, Writer
from ecc.runs.classifier import Model
from ecc.stages import Chain, Stage
from ecc.stages.integer import Quantise
from ecc.targets.parts import Extra, Part, Parts
from ecc.targets.target import Target

MOST_NUMBERS = 30_000_000  # a compiler needs minutes and gigabytes for more
TEST_ROWS = 5  # in the self-test
LIBRARY_STACK = 96  # allowed for a call of expf, or of the compiler's own arithmetic


def sources(
    model: Model, prefix: str = "ecc", layout: Layout = "auto", name: str = "model", target: Target | None = None
) -> dict[str, str]:
    """The `target` changes only the header's comment, which names its flags."""
    return code_of(model, prefix, layout, name, target).files


@dataclass(frozen=True)
class Code:
    """A model's C and its header, and the stage that each function and table in them is for."""

    files: dict[str, str]
    parts: Parts


def code_of(
    model: Model, prefix: str = "ecc", layout: Layout = "auto", name: str = "model", target: Target | None = None
) -> Code:
    prefix = prefix.removesuffix("_")
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix),
        f"prefix={prefix} must be letters, digits and underscores, starting with a letter.",
    )
    one_of("layout", layout, get_args(Layout))
    numbers = sum(tensor.numel() for tensor in model.stages.state_dict().values())
    require(
        numbers <= MOST_NUMBERS,
        f"{model.run.label} holds {numbers:,} numbers, "
        f"too many for C source (the limit is {MOST_NUMBERS:,}). Try format=onnx.",
    )
    c = Writer(prefix.upper(), layout)
    interface = _Interface(model, c, prefix)
    public, memory = interface.in_floats() if model.quantiser is None else interface.in_integers(model.quantiser)
    names = indent([",\n".join(map(string, model.classes))])
    text = _file(
        model, c, name, [f"const char *const {prefix}_class_names[{c.macro}_N_CLASSES] = {{\n{names}\n}};"], public
    )
    about = header(model, prefix, memory, target, libm="<math.h>" in text, guarded="NO_BLANK_GUARD" in text)
    return Code({f"{name}.c": text, f"{name}.h": about}, _parts(model, c))


def _parts(model: Model, c: Writer) -> Parts:
    """The stages are the run's, which end with the choice of the top score. A cost rule takes the place of that."""
    names = [row["stage"] for row in model.run.result["stages"]]
    places: dict[Stage | Extra, Part] = {extra: extra for extra in Extra}
    places |= {stage: place for place, stage in enumerate(model.stages.stages)}
    if model.rule is None or model.rule.offsets:
        places[Extra.RULE] = len(names) - 1
    owners = {name: places[next(iter(users))] if len(users) == 1 else Extra.SHARED for name, users in c.users.items()}
    return Parts(names, owners)


def fetching_source(model: Model, prefix: str = "ecc", layout: Layout = "auto", name: str = "model") -> str:
    """A second copy of the model, which asks a callback for each column when it first needs it."""
    c = Writer(prefix.upper(), layout)
    public = _Interface(model, c, prefix).fetching()
    return _file(model, c, name, ["/* The row changes as it is fetched. */\n#undef RESTRICT\n#define RESTRICT"], public)


def _file(model: Model, c: Writer, name: str, first: list[str], public: list[str]) -> str:
    code = avr.reading_pieces("\n\n".join([*c.functions, *public]), c.pieced)
    needs = {
        "float.h": "FLT_MAX" in code,
        "math.h": re.search(r"\b(expf|logf|log10f|sqrtf|fabsf)\(", code),
        "stdint.h": True,
    }
    title = f'/* {comment(model.run.label)}, written by ecc. See {name}.h. */\n#include "{name}.h"'
    includes = "\n".join(f"#include <{library}>" for library, needed in needs.items() if needed)
    too_large = avr.refusal(c.table_bytes + _self_test_bytes(model))
    return "\n\n".join([title, *too_large, includes, snippet("prelude.c"), *first, *c.tables, code]) + "\n"


def _self_test_bytes(model: Model) -> int:
    """The most that the self-test's rows, scores and labels take."""
    quantiser = model.quantiser
    kind = CType.holding(quantiser.low, quantiser.high) if quantiser else CType.FLOAT
    return TEST_ROWS * (model.run.result["data"]["features"] * kind.bytes + 4 * len(model.classes) + 2)


@dataclass(frozen=True)
class _Interface:
    """Writes the functions that model.h declares."""

    model: Model
    c: Writer
    prefix: str

    @property
    def features(self) -> int:
        return self.model.run.result["data"]["features"]

    def in_floats(self) -> tuple[list[str], Memory]:
        entry, stream = self._entry(list(self.model.stages.stages), Row(self.features, CType.FLOAT))
        first, (tables, value), guard = [], self._guard(), f"#ifndef {self.c.macro}_NO_BLANK_GUARD"
        if value:
            fill = loop("i", self.features, *value, "filled[i] = value;")
            first = [guard, *tables, f"float filled[{self.features}];", fill, "features = filled;", "#endif"]
        scores = [*first, *self._run(entry, "features")]
        public = [
            self._public("void", "scores(const float *features, float *scores)", *scores),
            self._predict("predict(const float *features)", "scores(features, scores)", CType.FLOAT),
            *(self._streaming(stream, "float", "") if stream else ()),
        ]
        return public, self._memory(entry, scores, stream)

    def in_integers(self, quantiser: Quantise) -> tuple[list[str], Memory]:
        row, prefix = Row(self.features, CType.holding(quantiser.low, quantiser.high)), self.prefix
        entry, stream = self._entry(list(self.model.stages.stages[1:-1]), row)
        pushing = self._streaming(stream, f"{prefix}_input_t", "_int") if stream else []
        scores = self._run(entry, "input")
        predict = self._predict(f"predict_int(const {prefix}_input_t *input)", "scores_int(input, scores)", CType.LONG)
        known = len(self.c.tables)
        tables, value = self._guard()
        runs = (stream.signal.window, f"i / {stream.signal.window}") if stream else (1, "i")
        each = loop("i", row.size, *value, *quantised(quantiser, self.c, "value" if value else "features[i]", *runs))
        tables += self.c.take_tables(known)
        quantise = f"{prefix}_input_t input[{row.size}];", f"{prefix}_quantise(features, input);"
        as_floats = loop("k", entry.out.size, f"scores[k] = (float)whole[k] * {literal(self.model.score_unit or 1)};")
        whole = f"int32_t whole[{entry.out.size}];", *quantise, f"{prefix}_scores_int(input, whole);", as_floats
        public = [
            self._public("void", f"scores_int(const {prefix}_input_t *input, int32_t *scores)", *scores),
            predict,
            *pushing,
            f"#ifndef {self.c.macro}_NO_FLOAT",
            *([self._push_floats(stream, quantiser)] if stream else []),
            self._public("void", f"quantise(const float *features, {prefix}_input_t *out)", *tables, each),
            self._public("void", "scores(const float *features, float *scores)", *whole),
            self._public("int", "predict(const float *features)", *quantise, f"return {prefix}_predict_int(input);"),
            "#endif",
        ]
        return public, self._memory(entry, scores, stream)

    def _entry(self, parts: list[Stage], row: Row) -> tuple[Routine, StreamWriter | None]:
        if self.model.signal is None:
            return stages.scores(Chain(parts), self.c, row), None
        stream = StreamWriter.of(parts, self.model.signal, self.c, row)
        return stream.whole, stream

    def _streaming(self, stream: StreamWriter, reading: str, suffix: str) -> list[str]:
        c = self.c
        kind = stream.whole.out.kind
        with c.writing(Extra.STREAMING):
            c.helper(stream.state())
            push = stream.push(c, lambda size, call: [*self._arena(str(size // 4)), call] if size else [call])
            waiting = f"if (!{self.prefix}_push_scores{suffix}(reading, scores)) return {c.macro}_WAITING;"
            answer = f"{kind} scores[{c.macro}_N_CLASSES];", waiting, *decision(c, self.model, kind)
            return [
                self._public("void", "reset(void)", stream.reset()),
                self._public("int", f"push_scores{suffix}(const {reading} *reading, {kind} *scores)", *push),
                self._public("int", f"push{suffix}(const {reading} *reading)", *answer),
            ]

    def _push_floats(self, stream: StreamWriter, quantiser: Quantise) -> str:
        known, (channels, window) = len(self.c.tables), stream.signal.shape
        each = loop("i", channels, *quantised(quantiser, self.c, "reading[i]", window))
        body = f"{self.prefix}_input_t out[{channels}];", each, f"return {self.prefix}_push_int(out);"
        return self._public("int", "push(const float *reading)", *self.c.take_tables(known), *body)

    def fetching(self) -> list[str]:
        c, prefix, quantiser = self.c, self.prefix, self.model.quantiser
        row = Row(self.features, CType.holding(quantiser.low, quantiser.high) if quantiser else CType.FLOAT)
        tables, guard = self._guard("row->fetch((int)i, row->user)") if quantiser is None else ([], [])
        store = [*tables, *guard, f"row->values[i] = {'value' if guard else 'row->fetch((int)i, row->user)'};"]
        c.helper(snippet("fetch.c", prefix=prefix, macro=c.macro, kind=row.kind, store=indent([indent(store)])))
        c.fetching = True
        entry = stages.scores(Chain(list(self.model.stages.stages[1:-1])) if quantiser else self.model.stages, c, row)
        start = "Lazy row;", "row.fetch = fetch;", "row.user = user;", "(void)fetched;"
        empty = loop("i", row.size, "row.values[i] = 0;", "row.known[i] = 0;")
        body = f"{entry.out.kind} scores[{c.macro}_N_CLASSES];", *start, empty, *self._run(entry, "row.values")
        answer = decision(c, self.model, entry.out.kind)
        return [self._public("int", f"predict_fetch({prefix}_fetch_t fetch, void *user)", *body, *answer)]

    def _public(self, result: str, signature: str, *body: str) -> str:
        self.c.note(f"{self.prefix}_{signature.partition('(')[0]}")
        return f"{result} {self.prefix}_{signature}\n{{\n{indent(body)}\n}}"

    def _run(self, entry: Routine, source: str) -> list[str]:
        if not entry.scratch:
            return [entry.call(source, "scores")]
        words = entry.scratch // 4 if self.c.fetching else f"{self.c.macro}_ARENA_BYTES / 4"
        return [*self._arena(str(words)), entry.call(source, "scores")]

    def _arena(self, words: str) -> list[str]:
        arena = f"union {{ float floats[{words}]; int32_t longs[{words}]; int16_t shorts[2 * {words}]; }} arena;"
        storage = f"#ifdef {self.c.macro}_STATIC_ARENA", "static", "#endif"
        return [*storage, arena, "uint8_t *scratch = (uint8_t *)&arena;"]

    def _predict(self, signature: str, scoring: str, kind: CType) -> str:
        start = f"{kind} scores[{self.c.macro}_N_CLASSES];", f"{self.prefix}_{scoring};"
        with self.c.writing(Extra.RULE):
            return self._public("int", signature, *start, *decision(self.c, self.model, kind))

    def _guard(self, source: str = "features[i]") -> tuple[list[str], list[str]]:
        """Tables, and statements for a `value` that is blank only where training had blanks, as in `ecc predict`.

        It is no part of the model, so not of its count.
        """
        guarded, known = ~np.isnan(self.model.guard), len(self.c.tables)
        if all(column.blanks or column.categories is not None for column in self.model.schema.columns):
            return [], []
        typical = self.c.each("typical", torch.from_numpy(np.nan_to_num(self.model.guard)), "i")
        where = "" if guarded.all() else f" && {self.c.each('guarded', torch.from_numpy(guarded).long(), 'i')}"
        value = f"float value = {source}, typical = {typical};", f"value = value != value{where} ? typical : value;"
        return self.c.take_tables(known), list(value)

    def _memory(self, entry: Routine, scores: list[str], stream: StreamWriter | None) -> Memory:
        stack = self.c.stack_bytes("\n".join(scores)) + entry.out.bytes + FRAME_BYTES + LIBRARY_STACK
        if stream is None:
            return Memory(entry.scratch, stack, self.c.static_bytes)
        return Memory(entry.scratch, stack + FRAME_BYTES, self.c.static_bytes, stream.static_bytes, stream.held[1])
