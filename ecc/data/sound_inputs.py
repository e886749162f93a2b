"""New sound as the windows that a trained model takes, each with its times."""

from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from ecc.data.readers.audio import SUFFIXES, Clip, fitted, read_clip
from ecc.data.readers.folders import opened_folder
from ecc.data.signal_inputs import Chunks, SignalReader, window_cells
from ecc.errors import require


class SoundReader(SignalReader):
    """Reads sound files, and windows in arrays as any signal's reader does."""

    def from_file(self, path: Path) -> Chunks:
        return super().from_file(path) if path.suffix.lower() == ".npz" else self._sounds(path)

    def _sounds(self, path: Path) -> Chunks:
        if path.is_file() and path.suffix.lower() != ".zip":
            yield from self._sound(read_clip(PurePosixPath(path.name), path, self.reading))
            return
        with opened_folder(path) as files:
            sounds = {name: file for name, file in files.items() if name.suffix.lower() in SUFFIXES}
            require(sounds, f"{path} holds no sound files.")
            for name, file in sounds.items():
                yield from self._sound(read_clip(name, file, self.reading))

    def _sound(self, clip: Clip) -> Chunks:
        """What is under two windows long is one clip, as in training. `start` and `end` are in seconds."""
        rate, window, hop = self.signal.rate or clip.rate, self.signal.window, self.signal.hop
        if clip.rate != rate:
            message = f"{clip.path} is at {clip.rate:,} Hz, so it was resampled to the model's {rate:,g} Hz."
            self.reading.warn(message, topic=f"{clip.rate} Hz")
        if clip.is_silent:
            self.reading.warn(f"{clip.path} is silent, so its label means little.")
        samples, offset = clip.at_rate(rate), 0
        length = len(samples)
        if length < 2 * window:
            samples, offset = fitted(samples, window)
        windows = sliding_window_view(samples, window)[::hop]
        for block in self.blocks(len(windows)):
            starts = offset + block * hop
            times = {"start": starts / rate, "end": np.minimum(starts + window, length) / rate}
            shown = {"file": [str(clip.path)] * len(block), **{key: own.round(6) for key, own in times.items()}}
            yield windows[block], window_cells(clip.path.name, {key: pa.array(own) for key, own in shown.items()}, {})
