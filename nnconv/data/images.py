"""Decoding image files, and columns of them."""

import io
import logging
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nnconv.data.dataset import CACHE_BYTES, Column, Form, RowError, Wanted
from nnconv.errors import DataError
from nnconv.ir import Array
from nnconv.ir.shape import show

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")  # never EPS, for which Pillow would run Ghostscript
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}

_log = logging.getLogger(__name__)


def decode_image(source: Path | bytes, channels: int | None = None) -> Array:
    """The upright picture as (channels, height, width), in uint8, or in uint16 for 16-bit grey."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        if not isinstance(source, bytes):
            with io.FileIO(source) as file:  # half the system calls of read_bytes
                source = file.readall()
        with Image.open(io.BytesIO(source), formats=_FORMATS) as image:
            ImageOps.exif_transpose(image, in_place=True)
            channels = channels or (1 if Image.getmodebase(image.mode) == "L" else 3)
            if image.mode.startswith("I"):
                return np.repeat(np.asarray(image).clip(0, 65535).astype(np.uint16)[None], channels, 0)
            if image.mode == "F":
                raise ValueError("its pixels are floating-point numbers; save them as .npy")
            colours = image.convert("RGBA") if image.mode == "P" else image
            pixels = np.asarray(colours if colours.mode == _MODES[channels] else colours.convert(_MODES[channels]))
    except UnidentifiedImageError:
        raise DataError(f"it is not an image in one of the formats {', '.join(_FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise DataError(f"the image cannot be read: {getattr(error, 'strerror', None) or error}") from error
    return pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)


def _cover(pixels: Array, height: int, width: int) -> Array:
    """Scaled until it just covers the size, and cut about its centre."""
    from PIL import Image, ImageOps

    planes = (ImageOps.fit(Image.fromarray(plane), (width, height), Image.Resampling.BILINEAR) for plane in pixels)
    return np.stack([np.asarray(plane) for plane in planes])


def is_channels_last(shape: Form) -> bool:
    return len(shape) == 3 and shape[2] in _MODES and shape[0] not in _MODES


def image_form(form: Form) -> Form:
    """The (channels, height, width) of the image that a sample of this shape holds."""
    if is_channels_last(form):
        return (form[2], *form[:2])
    if len(form) == 3 and (form[0] is None or form[0] in _MODES):
        return form
    if len(form) == 2:
        return (1, *form)
    if len(form) == 1 and form[0]:
        for channels in (1, 3):
            if channels * (side := math.isqrt(form[0] // channels)) * side == form[0]:
                return (channels, side, side)
        return (None, None, None)
    raise DataError(f"it is an image, but the model takes samples of the shape {show(form)}")


class ImageColumn(Column):
    """Images in files or in memory, with values 0..255.

    Args:
        source: Gives the image of a row.
        as_console: Follow the console: another size is an error, and 16 bits keep their range unless normalised.
    """

    content = "images"

    def __init__(self, source: Callable[[int], Path | bytes], as_console: bool = False) -> None:
        self._source, self._as_console = source, as_console
        self._cache: dict[Wanted, dict[int, Array]] = {}
        self._room = 0
        self._has_resized = False

    def keep_decoded(self) -> None:
        """For data that is read many times."""
        self._room = CACHE_BYTES

    def shape(self) -> tuple[int, ...]:
        return self._image(0, Wanted()).shape

    def read(self, rows: Array, wanted: Wanted) -> Array:
        cache = self._cache.setdefault(wanted, {})
        images: list[Array] = []
        for row in rows.tolist():
            if (image := cache.get(row)) is None:
                image = self._image(row, wanted)
                if self._room > 0:
                    cache[row] = image
                    self._room -= image.nbytes + 400  # the Python objects around it
            if images and image.shape != images[0].shape:
                raise RowError(row, f"the image is {show(image.shape)}, but others are {show(images[0].shape)}")
            images.append(image)
        return np.array(images)

    def _image(self, row: int, wanted: Wanted) -> Array:
        try:
            return self._decode(self._source(row), wanted)
        except DataError as error:
            raise RowError(row, str(error)) from error

    def _decode(self, source: Path | bytes, wanted: Wanted) -> Array:
        channels, height, width = image_form(wanted.shape)
        pixels = decode_image(source, channels)
        if pixels.dtype == np.uint16 and (wanted.normalize or not self._as_console):
            pixels = pixels.astype(np.float32) / np.float32(257)
        size = pixels.shape[1:]
        if height is None or width is None or size == (height, width) or (pixels.size,) == wanted.shape:
            return pixels
        if size == wanted.crop:
            rims = [height - size[0], width - size[1]]
            return np.pad(pixels, [(0, 0), *((rim // 2, rim - rim // 2) for rim in rims)], "edge")
        sizes = f"{size[1]}x{size[0]}", f"{width}x{height}"
        if self._as_console:
            raise DataError(f"the image is {sizes[0]}, but the model takes {sizes[1]}")
        if not self._has_resized:
            self._has_resized = True
            _log.warning("images of another size, such as %s, are scaled and cut about their centre to %s", *sizes)
        return _cover(pixels, height, width)
