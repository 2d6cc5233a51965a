"""A photo's bytes as the RGB pixels that a model is shown."""

import io
import warnings

import numpy as np
from PIL import ExifTags, Image, ImageOps

MOST_PIXELS = 210_000_000  # the largest phone sensors have 200 million
LONGEST_SIDE = 4096  # no model's processor keeps more
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF")
# By EXIF's orientation. Pillow's own function also rewrites the other tags, and fails on odd ones.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow refuses twice its limit, and only warns below that.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def as_in_the_papers(content: bytes) -> Image.Image:
    """Their scripts drop transparency, and so show whatever lies beneath it."""
    return _in_8_bits(ImageOps.exif_transpose(Image.open(io.BytesIO(content)))).convert("RGB")


def as_a_viewer_shows(content: bytes, side: int = LONGEST_SIDE) -> Image.Image:
    """Upright, on white, and no longer than `side`."""
    image = opened(content)
    image.draft(None, (side, side))  # a JPEG is then decoded at a fraction of its size
    image.load()  # which turns a TIFF and a HEIC
    turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    image = _in_8_bits(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image.thumbnail((side, side))
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image if mode == "RGBA" else None)
    return white if turn is None else white.transpose(turn)


def opened(content: bytes) -> Image.Image:
    """Only its header is read."""
    formats = list(FORMATS)
    if content[4:8] == b"ftyp":
        from pillow_heif import register_heif_opener  # few need it, and it loads three codecs

        register_heif_opener()
        formats.append("HEIF")
    return Image.open(io.BytesIO(content), formats=formats)


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper greys at 255, which leaves a white picture."""
    if image.mode[0] not in "IF":
        return image
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    # Only unsigned 16-bit values have a known range.
    low, high = (0, 65535) if image.mode.startswith("I;16") else (values.min(), values.max())
    values -= low
    values *= 255 / (high - low or 1)
    return Image.fromarray(values.round(out=values).astype(np.uint8))
