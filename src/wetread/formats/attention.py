"""Render a decoder's attention weights as one image per word."""

import re
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw

from wetread.records.figures import AttentionWeights

_TITLE_HEIGHT = 28  # pixels above the image, for the word
_HIGHLIGHT_COLOR = np.array([255, 170, 0])
_MAX_OPACITY = 0.6
_MAX_NAME_LENGTH = 80


def render_attention(attention: AttentionWeights) -> list[PIL.Image.Image]:
    """Return the model's input once per word, titled with the word and highlighted by its weights.

    Uniform weights give no highlight.
    """
    size = len(attention.pixels)
    images = []
    for word, weights in zip(attention.words, attention.weights, strict=True):
        resized = np.asarray(PIL.Image.fromarray(weights).resize((size, size), PIL.Image.Resampling.BICUBIC))
        opacity = _MAX_OPACITY * ((resized - weights.min()) / resized.max()).clip(0, 1)[..., None]
        blended = (1 - opacity) * attention.pixels[..., None] + opacity * _HIGHLIGHT_COLOR
        image = PIL.Image.fromarray(np.pad(blended.astype(np.uint8), ((_TITLE_HEIGHT, 0), (0, 0), (0, 0))))
        ImageDraw.Draw(image).text((6, 4), word, fill="white", font_size=_TITLE_HEIGHT - 10)
        images.append(image)
    return images


def save_attention_images(attention: AttentionWeights, output_directory: Path, figure_name: str) -> Path:
    """Write `01-word.png` and so on into a new subdirectory of `output_directory`.

    Returns:
        The subdirectory. It is named after `figure_name`, with a numeric suffix if that name exists.
    """
    stem = _sanitize_file_name(figure_name) or "figure"
    directory, suffix = output_directory / stem, 1
    while directory.exists():
        suffix += 1
        directory = output_directory / f"{stem}-{suffix}"
    directory.mkdir(parents=True)
    for number, (word, image) in enumerate(zip(attention.words, render_attention(attention), strict=True), 1):
        image.save(directory / f"{number:02}-{_sanitize_file_name(word) or 'mark'}.png")
    return directory


def _sanitize_file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII).strip("._")[:_MAX_NAME_LENGTH]
