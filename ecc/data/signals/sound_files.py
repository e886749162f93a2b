"""One sound file as one channel of samples."""

import io
import struct
import zipfile
import zlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePosixPath

import numpy as np

from ecc.data.readers.cells import Reading
from ecc.data.readers.folders import File
from ecc.data.signals.logs import resampled
from ecc.errors import EccError, require

STEP = 2.0**-15  # of 16-bit sound
OPPOSED = -0.1  # a channel whose correlation with the loudest is below this has its sign turned
METADATA = 4096  # bytes; a file may have this many that are neither sound nor a chunk
UNKNOWN_SIZE = 0x7FFF0000  # recorders that cannot seek write 0, or this or more


@dataclass(frozen=True, eq=False)
class Clip:
    path: PurePosixPath  # within its folder
    samples: np.ndarray  # from -1 to 1
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def is_silent(self) -> bool:
        return is_silent(self.samples)

    def at_rate(self, rate: float, offset: float = 0.0) -> np.ndarray:
        """Resamples the sound about `offset`, which it is taken to rest at beyond its ends."""
        ratio = Fraction(round(rate), self.rate)
        if ratio == 1 or not self.samples.size:
            return self.samples
        return resampled(self.samples - offset, ratio) + offset


def is_silent(samples: np.ndarray) -> bool:
    return not samples.size or bool(np.ptp(samples) <= 2 * STEP)


def read_clip(path: PurePosixPath, file: File, reading: Reading) -> Clip:
    import soundfile

    try:
        stored = file.read_bytes()
        if mended := _with_true_size(stored):
            reading.warn(f"{file} has a header that was never finished, so it was read to its end.", topic="header")
        with soundfile.SoundFile(io.BytesIO(mended or stored)) as sound:
            channels = sound.read(dtype="float32", always_2d=True)
            rate = sound.samplerate
            log = sound.extra_info
    except (soundfile.LibsndfileError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise EccError(f"{file} cannot be read as sound ({cause}). Replace or remove it.") from None
    require(
        channels.size or len(stored) <= 2 * METADATA,
        f"{file} has {len(stored):,} bytes, but its header says that it holds no sound. Save it again, or remove it.",
    )
    require(np.isfinite(channels).all(), f"{file} has samples that are NaN or infinite. Replace or remove it.")
    if any(line.startswith("data") and "should be" in line for line in log.splitlines()):
        reading.warn(f"{file} is shorter than its header says, so it may be cut off.")
    return Clip(path, _mixed(channels), rate)


def _mixed(channels: np.ndarray) -> np.ndarray:
    """Averages the channels. One that opposes the loudest is turned over first, or the two would cancel."""
    if channels.shape[1] > 1 and len(channels) > 1:
        covariance = np.cov(channels[:: len(channels) // 2**20 + 1], rowvar=False)
        spread = np.sqrt(covariance.diagonal())
        loudest = spread.argmax()
        signs = np.where(covariance[loudest] < OPPOSED * spread[loudest] * spread, -1, 1)
        channels *= (signs * signs[0]).astype(np.float32)  # the first channel keeps its sign
    return channels.mean(axis=1)


def _with_true_size(wav: bytes) -> bytes | None:
    """Mends a WAV file whose recorder stopped before it wrote the size of the data. Returns None for any other."""
    if wav[:4] != b"RIFF" or wav[8:12] != b"WAVE" or (start := _data_start(wav)) is None:
        return None
    [stated] = struct.unpack_from("<I", wav, start - 4)
    present = len(wav) - start
    unaccounted = present - stated > (METADATA if stated else 0) and not _is_metadata(wav, start + stated + stated % 2)
    if len(wav) >= 2**32 or not (unaccounted or stated >= max(UNKNOWN_SIZE, present + 1)):
        return None
    riff_size = struct.pack("<I", len(wav) - 8)
    return b"".join([b"RIFF", riff_size, wav[8 : start - 4], struct.pack("<I", present), memoryview(wav)[start:]])


def _data_start(wav: bytes) -> int | None:
    place = 12
    while _is_chunk_name(wav[place : place + 4]) and place + 8 <= len(wav):
        name, size = struct.unpack_from("<4sI", wav, place)
        if name == b"data":
            return place + 8
        place += 8 + size + size % 2
    return None


def _is_metadata(wav: bytes, place: int) -> bool:
    """Tells whether a chunk or a tag starts here."""
    name = wav[place : place + 4]
    size = int.from_bytes(wav[place + 4 : place + 8], "little")
    return name.startswith((b"ID3", b"APET")) or (_is_chunk_name(name) and place + 8 + size <= len(wav))


def _is_chunk_name(name: bytes) -> bool:
    return len(name) == 4 and name.isascii() and name.decode().isprintable()
