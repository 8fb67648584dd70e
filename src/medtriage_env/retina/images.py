"""Scans as they travel: encoded, enhanced, and read back."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

Pixels = NDArray[np.uint8]

# A PNG of speckle is over twice the size and takes ten times as long.
JPEG_QUALITY = 90
_PREFIX = "data:image/jpeg;base64,"


def to_data_url(pixels: Pixels) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=JPEG_QUALITY)
    return _PREFIX + base64.b64encode(buffer.getbuffer()).decode()


def from_data_url(url: str) -> Pixels:
    """The grey pixels of an observation's `image`, rows by columns."""
    with Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) as image:
        return np.asarray(image.convert("L"))


def shrink(pixels: Pixels, side: int) -> Pixels:
    """The whole scan as a square, for a network's input."""
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR))


def enhance(pixels: Pixels) -> Pixels:
    """Smooth the speckle and stretch the contrast, from the pixels alone."""
    smoothed = Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1.1))
    # The white borders hold no data, and must not set the range.
    data = Image.fromarray(np.asarray(smoothed) < 245)
    return np.asarray(ImageOps.autocontrast(smoothed, cutoff=(20, 0.2), mask=data))
