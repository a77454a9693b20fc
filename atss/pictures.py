"""Encoding 8-bit RGB pictures, and laying them out on contact sheets."""

import math
import struct
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from isal import isal_zlib

from atss.storage.files import write_whole
from atss.storage.ownership.seal import png_chunk

BACKDROP = (40, 44, 52)
ISAL_LEVEL = 0  # at 1 and 2, the bytes differ from one process to the next
TRUE_COLOUR, MINUS_ROW_ABOVE = 2, 2  # PNG's numbers for a colour type and a filter


def to_uint8(pixels: np.ndarray) -> np.ndarray:
    return np.rint(pixels).clip(0, 255).astype(np.uint8)


def _png(rgb: np.ndarray) -> bytes:
    """ISA-L compresses four times as fast as the zlib in OpenCV, which would take most of a job's time."""
    height, width, _ = rgb.shape
    rows, filtered = rgb.reshape(height, -1), np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0], filtered[0, 1:] = MINUS_ROW_ABOVE, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, 8, TRUE_COLOUR)
    chunks = ((b"IHDR", header), (b"IDAT", isal_zlib.compress(filtered.data, ISAL_LEVEL)), (b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def encode(rgb: np.ndarray, suffix: str, quality: int = 95) -> bytes:
    if suffix == ".png":
        return _png(rgb)
    rows = rgb if rgb[0].flags.c_contiguous and rgb.strides[0] > 0 else np.ascontiguousarray(rgb)
    return simplejpeg.encode_jpeg(rows, quality, colorsubsampling="420")


def encode_for(path: Path, rgb: np.ndarray) -> bytes:
    return encode(rgb, ".jpg" if path.suffix.lower() in (".jpg", ".jpeg") else ".png")


def save_picture(path: Path, rgb: np.ndarray) -> None:
    """Into a staging or temporary folder."""
    write_whole(path, encode_for(path, rgb))


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def cut_out(rgba: np.ndarray) -> np.ndarray:
    """An RGBA picture over the sheet's backdrop."""
    alpha = rgba[..., 3:] / 255
    return to_uint8(rgba[..., :3] * alpha + np.array(BACKDROP) * (1 - alpha))


def contact_sheet(
    pictures: Sequence[np.ndarray], cell: int, columns: int | None = None, captions: Sequence[str] = ()
) -> np.ndarray:
    """Pictures in a grid, each scaled to fit a square of `cell` pixels."""
    columns = columns or max(1, math.ceil(math.sqrt(len(pictures))))
    pitch = cell + 2
    sheet = np.full((max(1, math.ceil(len(pictures) / columns)) * pitch, columns * pitch, 3), BACKDROP, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = (pitch * place + 1 for place in divmod(index, columns))
        height, width = (max(1, extent * cell // max(picture.shape[:2])) for extent in picture.shape[:2])
        sheet[top : top + height, left : left + width] = resize(picture, width, height)
        if index < len(captions):
            write_on(sheet[top : top + cell, left : left + cell], captions[index], 3, 12)
    return sheet


def write_on(picture: np.ndarray, text: str, x: int, y: int) -> None:
    for shift, colour in ((1, (0, 0, 0)), (0, (255, 255, 255))):
        cv2.putText(picture, text, (x + shift, y + shift), cv2.FONT_HERSHEY_SIMPLEX, 0.38, colour, 1, cv2.LINE_AA)
