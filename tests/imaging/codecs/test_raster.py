"""PNG, JPEG, TIFF, WebP and BMP files, intact and damaged."""

import io
import os
import re
import struct
import subprocess
import sys
import tracemalloc
import zlib
from functools import partial

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps
import pytest
import tifffile
from support.dicom_factory import create_pixels
from support.image_assertions import assert_loads_as, get_load_error

from wetread.imaging import load_image

GRAY = create_pixels()
PIXELS_12_BIT = create_pixels(12)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "胸 x-ray.dcm"  # the content decides, not the name


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *[("PNG", mode) for mode in ("L", "LA", "RGB", "RGBA", "P")],
        *[("TIFF", mode) for mode in ("L", "RGB", "CMYK", "P", "I", "F")],
        *[("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
        *[("BMP", "L"), ("BMP", "RGB"), ("WEBP", "RGB")],
    ],
)
def test_load_raster_decodes_every_format_and_mode(path, format, mode):
    PIL.Image.fromarray(GRAY).convert(mode).save(path, format, quality=100, lossless=True)
    with PIL.Image.open(path) as opened:
        for source in (path, opened):
            assert_loads_as(source, GRAY / 255, 0.01 if format == "JPEG" else 1e-5)
    assert (load_image(path).name, load_image(path).colourfulness) == (str(path), 0)


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.tiff_encode])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("scale", [1, 16])
def test_load_raster_keeps_16_bit_precision(path, encode, channels, scale):
    options = {"photometric": "rgb"} if channels > 1 and encode is imagecodecs.tiff_encode else {}
    path.write_bytes(encode(np.dstack([PIXELS_12_BIT * scale] * channels).squeeze(), **options))
    assert_loads_as(path, PIXELS_12_BIT / 4095)


@pytest.mark.parametrize("values", [GRAY, PIXELS_12_BIT])
def test_load_raster_inverts_white_is_zero_tiff(path, values):
    path.write_bytes(imagecodecs.tiff_encode(~values, photometric="miniswhite"))
    assert_loads_as(path, values / values.max())


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_load_raster_applies_exif_orientation(path, format, orientation):
    image = PIL.Image.fromarray(GRAY)
    image.getexif()[0x0112] = orientation
    expected = np.asarray(PIL.ImageOps.exif_transpose(image)) / 255
    image.save(path, format, exif=image.getexif(), quality=100, lossless=True)
    with PIL.Image.open(path) as opened:
        for source in (path, opened, image):
            assert_loads_as(source, expected, 0.01)


@pytest.mark.parametrize("load_truncated", [False, True])
@pytest.mark.parametrize(
    ("format", "options"),
    [
        *[(format, {}) for format in ("PNG", "JPEG", "TIFF", "WEBP", "BMP")],
        ("JPEG", {"progressive": True, "comment": b"\xff\xd9"}),
        ("TIFF", {"compression": "tiff_lzw"}),
    ],
)
def test_load_raster_detects_truncated_file(path, monkeypatch, format, options, load_truncated):
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", load_truncated)
    PIL.Image.fromarray(GRAY).save(path, format, **options)
    data = path.read_bytes()
    for length in range(20, len(data) - 4, 23):
        path.write_bytes(data[:length])
        assert "truncated" in get_load_error(path), length


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate"])
@pytest.mark.parametrize("mode", ["L", "P", "RGB", "F", "CMYK", "YCbCr"])
def test_load_raster_detects_damaged_compressed_tiff(path, compression, mode, capfd):
    PIL.Image.fromarray(GRAY).convert(mode).save(path, "TIFF", compression=compression)
    assert_loads_as(path, GRAY / 255)
    data = path.read_bytes()
    path.write_bytes(data[:100] + b"\xff" * 100 + data[200:])
    assert "damaged" in get_load_error(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("values", "options"),
    [
        *[(PIXELS_12_BIT.astype(dtype), {}) for dtype in ("f2", "f4", "f8")],
        (PIXELS_12_BIT.astype("u4") << 20, {}),
        (PIXELS_12_BIT.astype("i2") - 2000, {"byteorder": ">", "compression": "zlib"}),
        (PIXELS_12_BIT, {"bigtiff": True, "tile": (16, 16), "compression": "lzw", "predictor": True}),
        (np.stack([PIXELS_12_BIT] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
        (
            np.dstack([PIXELS_12_BIT, ~(0 * PIXELS_12_BIT)]),
            {"photometric": "minisblack", "extrasamples": ["unassalpha"]},
        ),
        (np.dstack([0 * PIXELS_12_BIT] * 3 + [~PIXELS_12_BIT]), {"photometric": "separated"}),
        (np.rot90(PIXELS_12_BIT), {"extratags": [(274, "H", 1, 6)]}),
    ],
)
def test_load_raster_decodes_scientific_tiff(path, values, options):
    tifffile.imwrite(path, values, **options)
    assert_loads_as(path, PIXELS_12_BIT / 4095, 1e-3 if values.dtype == "f2" else 1e-5)


def test_load_raster_skips_tiff_thumbnail(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(GRAY[::4, ::4], subfiletype=1)
        writer.write(GRAY)
    assert_loads_as(path, GRAY / 255)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP"])
def test_load_raster_applies_palette(path, format):
    image = PIL.Image.fromarray(~GRAY)
    image.putpalette([255 - index for index in range(256) for _ in range(3)])
    image.save(path, format)
    assert_loads_as(path, GRAY / 255)


def test_load_raster_keeps_tiff_colourfulness(path):
    for mode in ("RGB", "P", "CMYK", "YCbCr"):
        PIL.Image.new("RGB", (20, 20), (200, 40, 40)).convert(mode).save(path, "TIFF")
        assert load_image(path).colourfulness > 0.9, mode


def test_load_raster_detects_truncated_jpeg_with_end_marker(path):
    gray_edged = GRAY.copy()
    gray_edged[-16:] = 128
    data = imagecodecs.jpeg8_encode(gray_edged, level=100)
    path.write_bytes(data + b"a camera's trailer")
    assert_loads_as(path, gray_edged / 255, 0.01)
    path.write_bytes(data[:-300] + b"\xff\xd9")
    assert "truncated" in get_load_error(path)


@pytest.mark.parametrize("format", ["TIFF", "PNG", "WEBP"])
def test_load_raster_refuses_multiple_pages(path, format):
    first, second = PIL.Image.fromarray(GRAY), PIL.Image.fromarray(~GRAY)
    first.save(path, format, save_all=True, append_images=[second])
    assert "2 frames or pages" in get_load_error(path)


def create_file_with_declared_size(format, side):
    """A file of a few kilobytes whose header says that it is a square of `side`."""
    stream = io.BytesIO()
    PIL.Image.fromarray(GRAY).save(stream, format)
    data = stream.getvalue()
    if format == "PNG":
        header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
        return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    order = {"JPEG": ">HH", "BMP": "<II"}.get(format)
    if order:
        shape = GRAY.shape if format == "JPEG" else GRAY.shape[::-1]
        return data.replace(struct.pack(order, *shape), struct.pack(order, side, side), 1)
    for tag, length in ((256, GRAY.shape[1]), (257, GRAY.shape[0])):
        data = data.replace(struct.pack("<HHII", tag, 4, 1, length), struct.pack("<HHII", tag, 4, 1, side), 1)
    return data


@pytest.mark.parametrize("format", ["PNG", "JPEG", "BMP", "TIFF"])
@pytest.mark.parametrize("side", [10_000, 60_000])
def test_load_raster_rejects_huge_declared_size_before_allocating(path, format, side):
    path.write_bytes(create_file_with_declared_size(format, side))
    tracemalloc.start()
    try:
        assert "80 megapixels" in get_load_error(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "BMP", "TIFF"])
def test_load_raster_detects_missing_rows(path, format):
    path.write_bytes(create_file_with_declared_size(format, 2000))
    assert "truncated" in get_load_error(path)


def test_load_raster_enforces_inflated_tiff_limit(path, monkeypatch):
    tifffile.imwrite(path, np.zeros((100, 100)), compression="zlib")
    monkeypatch.setattr("wetread.imaging.codecs.tiff.MAX_FILE_BYTES", 50_000)
    assert "inflates" in get_load_error(path)


def test_load_raster_rejects_non_images(path):
    assert get_load_error(path) == "no such file or directory"
    path.touch()
    assert get_load_error(path) == "the file is empty"
    path.write_text("id,path\n")
    assert get_load_error(path).startswith("not an image")
    os.truncate(path, 2**30 + 1)
    assert "1 GiB" in get_load_error(path)
    path.unlink()


@pytest.mark.integration
def test_load_raster_imports_no_dicom_library(path):
    PIL.Image.fromarray(GRAY).save(path, "PNG")
    code = (
        "import sys; from wetread.imaging import *;"
        "[load_image(study.images[0]) for study in find_studies(sys.argv[1:])];"
        "assert not {'pydicom', 'imagecodecs'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.parametrize(
    ("encode", "tolerance"),
    [
        (partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12), 0.002),
        (partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12), 1e-5),
        (imagecodecs.jpegls_encode, 1e-5),
    ],
)
def test_load_raster_decodes_12_bit_jpeg(path, encode, tolerance):
    path.write_bytes(data := bytes(encode(PIXELS_12_BIT)))
    assert_loads_as(path, PIXELS_12_BIT / 4095, tolerance)
    path.write_bytes(data[: len(data) // 2])
    assert "truncated" in get_load_error(path)
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    segment = b"\xff\xe1" + struct.pack(">H", 2 + len(exif.tobytes())) + exif.tobytes()
    frame = re.search(rb"\xff[\xc1\xc3\xf7]", data).start()
    path.write_bytes(data[:frame] + segment + data[frame:])
    assert_loads_as(path, np.rot90(PIXELS_12_BIT, -1) / 4095, tolerance)
