"""C that takes a signal one reading at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ecc.data.core import Signal
from ecc.exports.c import memory, stages
from ecc.exports.c.signals.spectrogram import Frames
from ecc.exports.c.text import block, loop, loops
from ecc.exports.c.writer import Routine, Row, Writer
from ecc.stages import Chain, Spectrogram, Stage

Run = Callable[[int, str], list[str]]  # statements for a call, with an arena of so many bytes


@dataclass(frozen=True)
class StreamWriter:
    """It holds a window of readings or, with `frames`, one frame of them and the features of the frames so far."""

    signal: Signal
    row: Row
    whole: Routine  # from a window to the scores
    rest: Routine  # from what is held to the scores
    frames: Frames | None

    @classmethod
    def of(cls, parts: Sequence[Stage], signal: Signal, c: Writer, row: Row) -> "StreamWriter":
        front = parts[0]
        if not isinstance(front, Spectrogram) or signal.hop % front.stride or front.frames == 1:
            whole = stages.scores(Chain(list(parts)), c, row)
            return cls(signal, row, whole, whole, None)
        with c.writing(front):
            frames = Frames.of(front, c, row)
            first = frames.whole(c, row)
        rest = stages.scores(Chain(list(parts[1:])), c, frames.out)
        return cls(signal, row, memory.in_turn([first, rest], c, row), rest, frames)

    @property
    def held(self) -> tuple[int, int]:
        """Channels × readings."""
        return (len(self.frames.stage.channels), self.frames.stage.frame) if self.frames else self.signal.shape

    @property
    def static_bytes(self) -> int:
        readings = Row(self.held[0] * self.held[1], self.row.kind).bytes
        return readings + 4 + (self.frames.out.bytes + 8 if self.frames else 0)

    def state(self) -> str:
        lines = ["/* What a stream has seen. A count below zero is of what falls between two windows or frames. */"]
        lines += [f"static {self.row.kind} held[{self.held[0] * self.held[1]}];", "static long n_held;"]
        if self.frames:
            lines += [f"static {self.frames.out.kind} frames[{self.frames.out.size}];", "static long n_frames, n_seen;"]
        return "\n".join(lines)

    def reset(self) -> str:
        return "n_held = n_frames = n_seen = 0;" if self.frames else "n_held = 0;"

    def push(self, c: Writer, run: Run) -> list[str]:
        """Statements that take a `reading`, and return whether they have written `scores`."""
        (channels, length), signal, frames = self.held, self.signal, self.frames
        store = loop("j", channels, f"held[j * {length} + n_held] = reading[{frames.channel if frames else 'j'}];")
        store, wide = block("if (n_held >= 0)", store), self.rest.out.kind
        if frames is None:
            body = *run(self.rest.scratch, self.rest.call("held", "scores")), *_moved("held", *self.held, signal.hop)
            name = c.function("answer", "Scores the window, and moves on.", f"APART void {{}}({wide} *scores)", *body)
            return [store, f"if (++n_held < {length}) return 0;", f"{name}(scores);", "return 1;"]

        stage = frames.stage
        each = block(
            "if (n_frames >= 0)", loop("j", channels, frames.call(f"held + j * {length}", "frames", "n_frames"))
        )
        body = *run(frames.scratch, each), "n_frames++;", *_moved("held", *self.held, stage.stride)
        frame = c.function("next_frame", "Adds the frame that is held, and moves on.", "APART void {}(void)", *body)
        moved = _moved("frames", stage.out_shape[0], stage.frames, signal.hop // stage.stride)
        body = *run(self.rest.scratch, self.rest.call("frames", "scores")), *moved, f"n_seen -= {signal.hop};"
        name = c.function("answer", "Scores the frames, and moves on.", f"APART void {{}}({wide} *scores)", *body)
        waiting = f"if (++n_seen < {signal.window}) return 0;"
        return [store, f"if (++n_held == {length}) {frame}();", waiting, f"{name}(scores);", "return 1;"]


def _moved(name: str, rows: int, length: int, by: int) -> list[str]:
    """Drops the oldest of each row."""
    each = loops({"j": rows, "t": length - by}, f"{name}[j * {length} + t] = {name}[j * {length} + t + {by}];")
    return [each * (by < length), f"n_{name} -= {by};"]
