"""Recognize the text that is printed in an image, with RapidOCR and the models in its package."""

import re
import threading
from functools import cache
from typing import Any

import numpy as np
import PIL.Image

from wetread.errors import require_extra
from wetread.imaging.image import Image

_MIN_LONG_SIDE = 416  # the text of a smaller figure is missed unless it is enlarged
_MAX_LONG_SIDE = 1024
_DETECTOR_STRIDE = 32
_OCR_SETTINGS = {
    "Global.log_level": "error",  # RapidOCR warns about every image without text
    "Global.use_cls": False,  # no text is upside down
    "Global.text_score": 0.8,
    "Det.limit_side_len": _DETECTOR_STRIDE,  # disables the detector's own enlargement
    "Rec.rec_img_shape": [3, 48, 48],  # with a batch size of 1, a short line is not padded
    "Rec.rec_batch_num": 1,
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
}
_TEXT_PATTERN = re.compile(r"[A-Za-z0-9]|\w\w")  # an arrow is often recognized as one non-Latin character
_engine_lock = threading.Lock()


def printed_text(image: Image) -> str:
    """Recognize the text in an image. This function is thread-safe, and uses one core.

    Args:
        image: A loaded image.

    Returns:
        The lines from top to bottom, or an empty string. They can contain a patient's name.

    Raises:
        MissingExtraError: If the `ocr` extra is not installed.
    """
    with _engine_lock:
        engine = _load_engine()
    grayscale = image.to_pillow()
    scale = np.clip(max(grayscale.size), _MIN_LONG_SIDE, _MAX_LONG_SIDE) / max(grayscale.size)
    width, height = (max(1, round(side * scale)) for side in grayscale.size)
    resized = grayscale.resize((width, height), PIL.Image.Resampling.BICUBIC)
    pixels = np.pad(np.asarray(resized), ((0, -height % _DETECTOR_STRIDE), (0, -width % _DETECTOR_STRIDE)))
    return "\n".join(line.strip() for line in engine(pixels).txts or () if _TEXT_PATTERN.search(line))


@cache
def _load_engine() -> Any:
    with require_extra("Reading printed text", "ocr"):
        from rapidocr import RapidOCR
    return RapidOCR(params=_OCR_SETTINGS)
