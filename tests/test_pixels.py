"""From a photo's bytes to the picture that a model sees."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from apasi.records import pixels
from pictures import saved, scene, turned


def grey(dtype, top):
    return Image.fromarray((np.array(scene().convert("L")) / 255 * top).astype(dtype))


def with_hole(mode):
    """Its first quarter is transparent, over red."""
    image = scene().convert("RGBA")
    image.paste((200, 30, 30, 0), (0, 0, 48, 32))
    return image.quantize() if mode == "P" else image.convert(mode)


def holed(mode):
    image = scene().convert(mode)
    image.paste("white", (0, 0, 48, 32))
    return image


FORMS = {
    **{k: (lambda k=k: saved(scene(), k), scene) for k in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")},
    **{f"turned {k}": (lambda k=k: turned(k), scene) for k in ("JPEG", "PNG", "WEBP", "TIFF")},
    "HEIC": (lambda: saved(scene(), "HEIF"), scene),
    "turned HEIC": (lambda: turned("HEIF"), scene),
    "CMYK": (lambda: saved(scene().convert("CMYK"), "JPEG"), scene),
    "palette": (lambda: saved(scene().quantize(), "PNG"), scene),
    "grey": (lambda: saved(scene().convert("L"), "JPEG"), lambda: scene().convert("L")),
    "16-bit PNG": (lambda: saved(grey("<u2", 65535), "PNG"), lambda: scene().convert("L")),
    "16-bit TIFF": (lambda: saved(grey(">u2", 65535), "TIFF"), lambda: scene().convert("L")),
    "transparent": (lambda: saved(with_hole("RGBA"), "PNG"), lambda: holed("RGB")),
    "transparent palette": (lambda: saved(with_hole("P"), "PNG"), lambda: holed("RGB")),
    "transparent grey": (lambda: saved(with_hole("LA"), "PNG"), lambda: holed("L")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_photo_gives_the_picture_that_a_viewer_shows(form):
    pillow_heif.register_heif_opener()
    content, expected = (make() for make in FORMS[form])
    found = pixels.as_a_viewer_shows(content)
    assert (found.mode, found.size) == ("RGB", (96, 64))
    assert np.abs(np.array(found, int) - np.array(expected.convert("RGB"))).mean() < 4


@pytest.mark.parametrize("orientation", range(10))
def test_each_orientation_is_undone_as_pillow_does(orientation):
    content = turned("PNG", orientation)
    assert np.array_equal(pixels.as_a_viewer_shows(content), pixels.as_in_the_papers(content))


def test_a_benchmarks_transparency_is_dropped_as_in_the_papers_scripts():
    assert pixels.as_in_the_papers(saved(with_hole("RGBA"), "PNG")) == scene()


def test_a_large_photo_is_reduced():
    content = saved(Image.new("RGB", (9000, 900), "red"), "JPEG")
    assert pixels.as_a_viewer_shows(content).size == (4096, 410)
