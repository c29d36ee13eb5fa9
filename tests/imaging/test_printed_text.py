"""Recognition of the text that is printed in an image."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
import pytest
from support.dicom_factory import create_pixels

from wetread.errors import MissingExtraError
from wetread.imaging import load_image
from wetread.imaging import printed_text as printed_text_module
from wetread.imaging.printed_text import printed_text

pytestmark = pytest.mark.slow


def create_figure(*lines, size=12, side=288, has_dark_text=False):
    background = create_pixels(shape=(48, 48)) // 3
    image = PIL.Image.fromarray(~background if has_dark_text else background).resize((side, side))
    font = PIL.ImageFont.load_default(size)
    for row, line in enumerate(lines):
        PIL.ImageDraw.Draw(image).text((10, 10 + 4 * size * row), line, 0 if has_dark_text else 255, font)
    return load_image(image)


@pytest.mark.parametrize("style", [{}, {"has_dark_text": True}, {"size": 30, "side": 1300}])
def test_printed_text_orders_lines_from_top(style):
    assert printed_text(create_figure("AXIAL T2", "Left kidney", **style)) == "AXIAL T2\nLeft kidney"


@pytest.mark.parametrize("shape", [(288, 288), (1, 1), (3, 4000), (4000, 3)])
def test_printed_text_is_empty_without_text(shape):
    assert printed_text(load_image(np.zeros(shape, np.uint8))) == ""


def test_printed_text_shares_engine_between_threads():
    texts = ["LIVER", "SPLEEN", "AORTA", "SUPINE"]
    printed_text_module._load_engine.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(printed_text, map(create_figure, texts))) == texts
    assert printed_text_module._load_engine.cache_info().misses == 1


def test_printed_text_requires_extra(monkeypatch):
    printed_text_module._load_engine.cache_clear()
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(MissingExtraError, match=r"\[ocr\]"):
        printed_text(create_figure())
