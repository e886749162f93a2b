"""Images in a folder for each class."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import SAMPLEFORMAT, TiffImageFile

from ecc.data.checks import MAX_CLASSES, split_warnings
from ecc.data.core import Data, Schema, Split, digest
from ecc.data.named import map_pixels, pixel_range
from ecc.data.readers.cells import Reading, check_size, clean
from ecc.data.splits import Splitting, assemble, split_off_test
from ecc.errors import EccError, listing, require
from ecc.io.files import as_path
from ecc.io.text import plural

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm"}
LARGEST_SIDE = 32  # unless a size is given


def images(
    path: str | Path | None,
    *,
    test_path: str | Path | None = None,
    test: float = 0.2,
    size: int | Sequence[int] | None = None,
    colour: bool | None = None,
    range: Sequence[float] = (0, 1),
    **splitting: Any,
) -> Data:
    """Also takes `val`, `seed`, `per_class` and `folds`."""
    require(path, "data=images needs a folder that holds a folder for each class. Add data.path=FOLDER.")
    roots = [as_path(one) for one in (path, test_path) if one]
    settings, target = Splitting(**splitting), pixel_range(range)
    listed = [_classes(root) for root in roots]
    classes = tuple(dict.fromkeys(name for folders in listed for name in folders))
    require(len(listed[0]) > 1, f"{roots[0]} has images in only one class folder. A classifier needs two.")
    require(len(classes) <= MAX_CLASSES, f"{roots[0]} has over {MAX_CLASSES:,} classes, the limit.")
    training, reading = [file for files in listed[0].values() for file in files], Reading()
    shape, deep = (3, *_size(training, size)), _deep_range(training)

    pixels, labels = [], []
    for root, folders in zip(roots, listed):
        files = [file for own in folders.values() for file in own]
        check_size(str(root), len(files), int(np.prod(shape)))
        pixels.append(np.stack([read_image(file, shape, deep, reading) for file in files]))
        labels.append(np.array([classes.index(name) for name, own in folders.items() for _ in own]))
    if not (colour if colour is not None else (pixels[0] != pixels[0][:, :1]).any()):
        pixels, shape = [_grey(stack) for stack in pixels], (1, *shape[1:])
    rows, *given = (Split(map_pixels(x, (0, 255), target), y, np.arange(len(y))) for x, y in zip(pixels, labels))
    rows, held, _ = (rows, given[0], None) if given else split_off_test(rows, test, settings.seed, None)

    named = {"path": str(roots[0]), "test_path": test_path and str(roots[1]), "size": size, "colour": colour}
    named["test"] = None if test == 0.2 else test  # type: ignore[assignment]
    data = assemble(
        roots[0].name,
        rows,
        held,
        classes,
        Schema(image_shape=shape, pixel_range=target, file_range=deep or (0, 255), deep_pixels=deep is not None),
        digest(*pixels, *labels, classes, *deep or ()),
        settings,
        variant={"range": None if target == (0, 1) else list(target)},
        source={"data": "images", **{f"data.{key}": value for key, value in named.items() if value is not None}},
    )
    notes = (
        f"Read {plural(sum(map(len, labels)), 'image')} as {'colour' if shape[0] == 3 else 'grey'}, "
        f"{shape[1]}×{shape[2]}{f', with values from {deep[0]:g} to {deep[1]:g}' if deep else ''}.",
        f"Classes: {listing((f'{name} ({len(files):,})' for name, files in listed[0].items()), most=20)}",
    )
    return replace(data, notes=notes, warnings=(*reading.warnings.values(), *split_warnings(data)))


def image_files(folder: Path) -> list[Path]:
    """At any depth, in order of name, without hidden files."""
    found = (file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES and file.is_file())
    return sorted(
        file for file in found if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
    )


def read_image(file: Path, shape: Sequence[int], deep: Sequence[float] | None, reading: Reading) -> np.ndarray:
    """Planes × height × width, from 0 to 255. What is transparent shows white.

    `deep` is the range of values in images of over 8 bits. Given one, pixels are floats, so that no level is lost.
    """
    size = shape[2], shape[1]
    with _opened(file) as stored:
        if _is_deep_colour(stored):
            reading.warn(f"{file.name} has 16 bits a channel, of which only the top 8 are read.", topic="deep colour")
        if deep and _is_deep(stored):
            scaled = (_deep_values(file, stored) - deep[0]) * (255 / (deep[1] - deep[0]))
            plane = np.asarray(Image.fromarray(scaled.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))
            planes = np.stack([plane] * 3)
        else:
            image = _eight_bits(file, stored, reading).resize(size, Image.Resampling.BILINEAR)
            planes = np.asarray(image, np.float32 if deep else np.uint8).transpose(2, 0, 1)
    return planes if shape[0] == 3 else _grey(planes[None])[0]


def _eight_bits(file: Path, stored: Image.Image, reading: Reading) -> Image.Image:
    image = ImageOps.exif_transpose(stored)
    if _is_deep(image):
        top = 255 if image.mode == "F" else 65_535
        reading.warn(
            f"{file.name} has over 8 bits a pixel, and training recorded no range for such images. "
            f"Their values were taken to run from 0 to {top:,}.",
            topic="deep pixels",
        )
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_deep_colour(image: ImageFile) -> bool:
    """Pillow has no mode for these, so only its decoder's settings show them."""
    colour = image.mode in ("RGB", "RGBA") and image.format in ("PNG", "TIFF")
    return colour and any(";16" in str(tile[3]) for tile in image.tile)


def _deep_values(file: Path, image: Image.Image) -> np.ndarray:
    # Pillow reads every 32-bit integer as signed.
    unsigned = isinstance(image, TiffImageFile) and image.tag_v2.get(SAMPLEFORMAT, (1,))[0] == 1
    values = np.asarray(ImageOps.exif_transpose(image))
    require(np.isfinite(values).all(), f"{file} has pixels that are NaN or infinite. Replace or remove it.")
    return (values.view(np.uint32) if unsigned and values.dtype == np.int32 else values).astype(np.float64)


def _deep_range(files: list[Path]) -> tuple[float, float] | None:
    """One range for all the images of over 8 bits, so that a dark one stays darker than a bright one.

    It is that of the fewest bits that hold their values, unless those are negative or lie in a narrow band.
    """
    low, high, whole = math.inf, -math.inf, True
    for file in files:
        with _opened(file) as image:
            if _is_deep(image):
                values, whole = _deep_values(file, image), whole and image.mode != "F"
                low, high = min(low, float(values.min())), max(high, float(values.max()))
    if low >= high:
        return None if low > high else (low, low + 1)
    if low < 0 or low > high / 2:
        return low, high
    return 0.0, 2.0 ** math.ceil(math.log2(high + whole)) - whole


def _grey(stack: np.ndarray) -> np.ndarray:
    if stack.dtype == np.float32:
        return (0.299 * stack[:, 0] + 0.587 * stack[:, 1] + 0.114 * stack[:, 2])[:, None]
    luma = np.einsum("npij,p->nij", stack, np.array([299, 587, 114], dtype=np.float32)) / 1000
    return luma[:, None].round().astype(np.uint8)


@contextmanager
def _opened(file: Path) -> Iterator[ImageFile]:
    try:
        with Image.open(file) as image:
            yield image
    except EccError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise EccError(f"{file} cannot be read as an image ({error}). Replace or remove it.") from None


def _classes(root: Path) -> dict[str, list[Path]]:
    require(root.is_dir(), f"{root} is not a folder.")
    folders = sorted(
        folder for folder in root.iterdir() if folder.is_dir() and not folder.name.startswith((".", "__MACOSX"))
    )
    classes = {clean(folder.name): files for folder in folders if (files := image_files(folder))}
    require(classes, f"{root} has no folders of images. Put each class's images in a folder named after it.")
    if {"train", "test"} <= set(classes):
        raise EccError(f"{root} is already split. Set data.path={root / 'train'} and data.test_path={root / 'test'}.")
    return classes


def _size(files: list[Path], size: int | Sequence[int] | None) -> tuple[int, ...]:
    if size is not None:
        sides = tuple(size) if isinstance(size, Sequence) else (size, size)
        sound = len(sides) == 2 and all(isinstance(side, int) and side > 0 for side in sides)
        require(sound, f"data.size={size} must be a number of pixels, or [height,width].")
        return sides
    sizes: Counter[tuple[int, int]] = Counter()
    for file in files[:: len(files) // 200 + 1]:
        with _opened(file) as image:
            sizes[ImageOps.exif_transpose(image).size[::-1]] += 1
    usual = sizes.most_common(1)[0][0]
    return tuple(max(1, round(side * min(1, LARGEST_SIDE / max(usual)))) for side in usual)
