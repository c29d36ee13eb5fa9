"""Images that are not radiology, from which a figure model learns to refuse such input."""

import string
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFilter
import PIL.ImageFont
from numpy.typing import NDArray

from wetread.errors import InputError
from wetread.imaging import load_image
from wetread.imaging.transforms.preprocess import preprocess_image

_CANVAS_SIZE = 256
_USER_IMAGE_FRACTION = 0.6
_INVERTED_FRACTION = 0.2
_USER_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")


def list_negative_images(directory: str) -> list[Path]:
    """List a user's non-radiology images.

    Args:
        directory: The recipe's `attributes.negatives`. It may be empty.

    Returns:
        The image files below it, sorted.

    Raises:
        InputError: If a directory is named and holds no image.
    """
    if not directory:
        return []
    paths = sorted(path for path in Path(directory).rglob("*") if path.suffix.lower() in _USER_IMAGE_SUFFIXES)
    if not paths:
        raise InputError(directory, "attributes.negatives must be a directory with JPEG, PNG or TIFF images")
    return paths


def generate_negatives(
    count: int, size: int, paths: Sequence[Path], seed: int
) -> Iterator[NDArray[np.uint8]]:
    """Generate preprocessed non-radiology images: synthetic ones, and random crops of files.

    Args:
        count: The number of images.
        size: Their side in pixels.
        paths: The files to crop, in turn.
        seed: The random seed.

    Yields:
        Images [size, size].

    Raises:
        InputError: If a file cannot be read.
    """
    generator = np.random.default_rng(seed)
    crop_count = round(count * _USER_IMAGE_FRACTION) if paths else 0
    for index in generator.permutation(max(len(paths), crop_count))[:crop_count]:
        yield preprocess_image(_crop_randomly(load_image(paths[index % len(paths)]).pixels, generator), size)
    for index in range(count - crop_count):
        canvas = _RENDERERS[index % len(_RENDERERS)](generator)
        pixels = np.asarray(canvas, np.float32) / 255
        if generator.random() < _INVERTED_FRACTION:
            pixels = 1 - pixels
        yield preprocess_image(pixels.astype(np.float32), size)


def _crop_randomly(pixels: NDArray[np.float32], generator: np.random.Generator) -> NDArray[np.float32]:
    height, width = np.ceil(np.multiply(pixels.shape, generator.uniform(0.6, 1, 2))).astype(int)
    top, left = generator.integers(0, (pixels.shape[0] - height + 1, pixels.shape[1] - width + 1))
    return pixels[top : top + height, left : left + width]


def _create_canvas(gray_level: int) -> tuple[PIL.Image.Image, PIL.ImageDraw.ImageDraw]:
    canvas = PIL.Image.new("L", (_CANVAS_SIZE, _CANVAS_SIZE), int(gray_level))
    return canvas, PIL.ImageDraw.Draw(canvas)


def _render_noise(generator: np.random.Generator) -> PIL.Image.Image:
    """White noise, or blocky or smooth noise at a random scale."""
    cell_count = int(2 ** generator.uniform(2, 9))
    cells = generator.integers(0, 256, (cell_count, cell_count), np.uint8)
    resampling = PIL.Image.Resampling.NEAREST if generator.random() < 0.3 else PIL.Image.Resampling.BICUBIC
    side = max(_CANVAS_SIZE, cell_count)
    return PIL.Image.fromarray(cells).resize((side, side), resampling)


def _draw_words(
    draw: PIL.ImageDraw.ImageDraw,
    position: tuple[float, float],
    length: int,
    font_size: int,
    generator: np.random.Generator,
) -> None:
    text = "".join(generator.choice(list(string.ascii_lowercase * 2 + string.digits + " " * 12), length))
    draw.text(
        position,
        text.capitalize(),
        fill=int(generator.integers(60)),
        font=PIL.ImageFont.load_default(font_size),
    )


def _render_text_page(generator: np.random.Generator) -> PIL.Image.Image:
    canvas, draw = _create_canvas(int(generator.integers(200, 256)))
    font_size, margin = int(generator.integers(6, 24)), int(generator.integers(4, 30))
    for top in range(margin, _CANVAS_SIZE - margin, int(font_size * generator.uniform(1.1, 2))):
        _draw_words(
            draw,
            (margin, top),
            int(generator.uniform(0.4, 2) * _CANVAS_SIZE / font_size),
            font_size,
            generator,
        )
    return canvas


def _render_chart(generator: np.random.Generator) -> PIL.Image.Image:
    canvas, draw = _create_canvas(255)
    left, top, right, bottom = 30, 20, _CANVAS_SIZE - 12, _CANVAS_SIZE - 28
    kind = generator.choice(["bar", "line", "scatter", "pie"])
    if kind == "pie":
        for start in np.sort(generator.uniform(0, 360, 6)):
            draw.pieslice((left, top, right - 10, bottom), start, 360, int(generator.integers(40, 230)))
        return canvas
    draw.line([(left, top), (left, bottom), (right, bottom)], 0)
    for tick in range(top, bottom, int(generator.integers(25, 60))):
        _draw_words(draw, (6, tick), 3, 9, generator)
        _draw_words(draw, (tick + 10, bottom + 5), 3, 9, generator)
    for _ in range(generator.integers(1, 4)):
        gray_level = int(generator.integers(0, 180))
        xs = np.linspace(left + 12, right - 12, generator.integers(4, 12 if kind == "bar" else 80))
        ys = np.interp(generator.normal(size=len(xs)).cumsum(), (-6, 6), (top, bottom))
        if kind == "line":
            draw.line(list(zip(xs, ys, strict=True)), gray_level, int(generator.integers(1, 4)))
            continue
        for x, y in zip(xs, ys, strict=True):
            draw.rectangle(
                (x - 8, y, x + 8, bottom) if kind == "bar" else (x - 2, y - 2, x + 2, y + 2), gray_level
            )
    return canvas


def _render_histology(generator: np.random.Generator) -> PIL.Image.Image:
    """Clusters of dark nuclei in textured tissue with bright gaps."""
    coarse, fine = (
        np.asarray(
            PIL.Image.fromarray(generator.random(shape, np.float32)).resize((_CANVAS_SIZE, _CANVAS_SIZE))
        )
        for shape in (generator.integers(4, 16, 2), generator.integers(30, 160, 2))
    )
    tissue = np.where(coarse > generator.uniform(0.55, 0.95), 240, 110 + 50 * coarse + 70 * fine)
    canvas = PIL.Image.fromarray(tissue.clip(0, 255).astype(np.uint8))
    draw, radius = PIL.ImageDraw.Draw(canvas), generator.uniform(1, 6)
    for x, y in generator.integers(0, _CANVAS_SIZE, (int(generator.uniform(1500, 6000) / radius**1.5), 2)):
        if coarse[y, x] < generator.uniform(0.2, 0.8):
            dx, dy = radius * generator.uniform(0.6, 1.4, 2)
            draw.ellipse((x - dx, y - dy, x + dx, y + dy), int(generator.integers(30, 120)))
    return canvas.filter(PIL.ImageFilter.GaussianBlur(generator.uniform(0.3, 1)))


def _render_shapes(generator: np.random.Generator) -> PIL.Image.Image:
    """Flat polygons, as in a diagram or a logo."""
    canvas, draw = _create_canvas(int(generator.integers(256)))
    for _ in range(generator.integers(3, 30)):
        corners = generator.uniform(0, _CANVAS_SIZE, 2) + generator.normal(
            0, 45, (generator.integers(3, 6), 2)
        )
        draw.polygon(corners.flatten().tolist(), int(generator.integers(256)), outline=0)
    return canvas


_RENDERERS = (_render_noise, _render_chart, _render_histology, _render_text_page, _render_shapes)
