"""A small picture, in the formats in which photos come."""

import io

import numpy as np
from PIL import Image


def scene():
    """Wider than high, with another colour in each quarter."""
    corners = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [120, 120, 120]]], np.uint8)
    return Image.fromarray(corners).resize((96, 64), Image.NEAREST)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turned(kind, orientation=6):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(scene().rotate(90, expand=True), kind, exif=exif.tobytes())
