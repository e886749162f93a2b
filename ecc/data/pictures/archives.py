"""Finding, fetching, checking and caching the files of USPS and the MNIST family."""

import io
import math
import os
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from ecc.data.core import digest
from ecc.data.readers.compression import READ_ERRORS, open_decompressed
from ecc.errors import EccError, require
from ecc.io.files import as_path, atomic_write, cache_folder

ImagesAndLabels = tuple[np.ndarray, np.ndarray]
TIMEOUT = 20.0  # seconds without a byte
DEADLINE = 1800.0  # seconds for a whole file


def read_usps(root: str | Path | None, part: str) -> ImagesAndLabels:
    """Reads pixels in [-1, 1], from either the LIBSVM layout or that of The Elements of Statistical Learning."""
    names, rows = (["usps.bz2", "zip.train.gz"], 7291) if part == "train" else (["usps.t.bz2", "zip.test.gz"], 2007)
    table = _parsed(_find(root, "usps", names), lambda raw: _parse_usps(raw, rows))
    # One layout has -0.000 where the other has 0. Adding zero makes them equal, so that both have one digest.
    return table[:, 1:].reshape(rows, 16, 16) + 0, table[:, 0].astype(np.int64)


def read_mnist(root: str | Path | None, part: str, family: str) -> ImagesAndLabels:
    """Reads pixels from 0 to 255. `family` is the name of torchvision's class, and of the usual subfolder."""
    prefix, rows = ("train", 60_000) if part == "train" else ("t10k", 10_000)
    shapes = {f"{prefix}-images-idx3-ubyte.gz": (rows, 28, 28), f"{prefix}-labels-idx1-ubyte.gz": (rows,)}
    x, y = (_parsed(_find(root, f"{family}/raw", [name]), partial(_parse_idx, shape=shapes[name])) for name in shapes)
    return x, y.astype(np.int64)


def _find(root: str | Path | None, subfolder: str, names: list[str]) -> Path:
    """Returns a file of one of these names, with or without its compression. It is downloaded if there is none."""
    home = as_path(root or os.environ.get("ECC_DATA") or cache_folder())
    require(not home.is_file(), f"data.root={home} is a file. Name the folder that holds the data.")
    # MNIST and Fashion-MNIST use the same file names, so never take one's own folder for the other's.
    other = {"MNIST/raw": "FashionMNIST", "FashionMNIST/raw": "MNIST"}.get(subfolder)
    direct = [] if other in home.parts[-2:] else [home, home / "raw"]
    for folder in (home / subfolder, *direct, cache_folder() / subfolder):
        for name in names:
            for path in (folder / name, folder / Path(name).stem):
                if path.is_file():
                    return path
    target = (home if _writable(home / subfolder) else cache_folder()) / subfolder / names[0]
    download(*_mirrors(subfolder, names[0]), target)
    return target


def _mirrors(subfolder: str, name: str) -> tuple[list[str], str]:
    """Returns a file's addresses and its checksum."""
    from torchvision import datasets  # slow to import

    if subfolder == "usps":
        return next(([url], md5) for url, file_name, md5 in datasets.USPS.split_list.values() if file_name == name)
    source = getattr(datasets, subfolder.removesuffix("/raw"))
    return [mirror + name for mirror in source.mirrors], dict(source.resources)[name]


def download(urls: list[str], md5: str, target: Path, timeout: float = TIMEOUT) -> None:
    import pooch

    causes = []
    for url in urls:
        try:
            downloader = pooch.HTTPDownloader(progressbar=_deadline(), timeout=timeout)
            pooch.retrieve(url, f"md5:{md5}", target.name, target.parent, downloader=downloader)
            return target.chmod(target.parent.stat().st_mode & 0o666)  # pooch leaves it readable only by its owner
        except (OSError, ValueError) as error:
            causes.append(f"{url}: {error}")
    raise EccError(
        f"Could not download {target.name} ({'; '.join(causes)}). "
        f"Put a good copy in {target.parent}, or set data.root to a folder that has one."
    )


def _deadline() -> SimpleNamespace:
    """Returns a progress bar that stops a download which takes too long, since pooch has no such limit."""
    end = time.monotonic() + DEADLINE
    return SimpleNamespace(
        update=lambda _: require(time.monotonic() < end, "timed out"), reset=lambda: None, close=lambda: None
    )


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return os.access(nearest, os.W_OK) and bool(nearest.stat().st_mode & 0o222)


def _parsed(path: Path, parse: Callable[[bytes], np.ndarray]) -> np.ndarray:
    """Returns a file's values, from the cache if a file with the same bytes was parsed before."""
    cached = cache_folder() / "parsed" / f"{digest(np.fromfile(path, np.uint8))}-{path.name}.safetensors"
    with suppress(OSError, SafetensorError, KeyError):
        return load_file(cached)["values"]
    try:
        with open_decompressed(path) as file:
            raw = file.read()
        if raw.lstrip().startswith(b"<"):
            raise ValueError("it is a web page")
        values = parse(raw)
    except (*READ_ERRORS, ValueError, IndexError) as error:
        remedy = f"Put a good copy in {path.parent}, or delete this one to have it downloaded."
        raise EccError(f"{path} is damaged: {error}. {remedy}") from None
    with suppress(OSError), atomic_write(cached) as scratch:  # a full or read-only cache only costs time
        scratch.write_bytes(save({"values": values}))
    return values


def _parse_usps(raw: bytes, rows: int) -> np.ndarray:
    if b":" in raw[:1000]:
        from sklearn.datasets import load_svmlight_file

        pixels, labels = load_svmlight_file(io.BytesIO(raw), n_features=256, zero_based=False)
        table = np.column_stack([labels - 1, pixels.toarray()])
    else:
        table = np.loadtxt(io.StringIO(raw.decode("utf-8-sig")), ndmin=2) if raw.strip() else np.empty((0, 257))
    if table.shape != (rows, 257):
        raise ValueError(f"it has {len(table):,} rows of {table.shape[1] - 1} pixels, not {rows:,} of 256")
    if not (np.isin(table[:, 0], range(10)).all() and (np.abs(table[:, 1:]) <= 1.001).all()):
        raise ValueError("its labels are not digits, or its pixels are not between -1 and 1")
    return table.astype(np.float32)


def _parse_idx(raw: bytes, shape: tuple[int, ...]) -> np.ndarray:
    header = struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape)
    if not raw.startswith(header) or len(raw) != len(header) + math.prod(shape):
        raise ValueError(f"it is not an IDX file of {' × '.join(map(str, shape))} bytes")
    return np.frombuffer(raw, np.uint8, offset=len(header)).reshape(shape)
