"""JPEG 2000: reduced resolution, and nonconformant codestreams."""

import io

import imagecodecs
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from support.dicom_factory import create_dicom, create_pixels
from support.image_assertions import get_load_error

from wetread.imaging import load_image
from wetread.imaging.codecs.jpeg2000 import reduce_resolution
from wetread.imaging.transforms.preprocess import preprocess_image


def encode_with_pillow(values, **options):
    stream = io.BytesIO()
    PIL.Image.fromarray(values).save(stream, "JPEG2000", **{"num_resolutions": 4, "no_jp2": True, **options})
    return stream.getvalue()


@given(
    st.tuples(st.integers(8, 20), st.integers(8, 20)),
    st.integers(1, 9),
    st.fixed_dictionaries(
        {},
        optional={
            "progression": st.sampled_from(["LRCP", "RLCP", "RPCL", "PCRL", "CPRL"]),
            "quality_layers": st.just([20, 5, 1]),
            "tile_size": st.sampled_from([(64, 64), (32, 48), (44, 44)]),
            "precinct_size": st.just((32, 32)),
            "irreversible": st.booleans(),
            "plt": st.booleans(),
            "no_jp2": st.booleans(),
        },
    ),
)
def test_reduce_resolution_matches_openjpeg(eighths, max_scale, options):
    data = encode_with_pillow(create_pixels(16, (8 * eighths[0], 8 * eighths[1])), **options)
    reduced, scale = reduce_resolution(data, max_scale)
    assert scale <= max_scale
    if scale == 1:
        assert reduced == data
    else:
        expected = PIL.Image.open(io.BytesIO(data))
        expected.reduce = scale.bit_length() - 1
        expected.load()
        np.testing.assert_array_equal(imagecodecs.jpeg2k_decode(reduced), expected)


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ({}, 4),
        ({"num_resolutions": 2}, 2),
        ({"tile_size": (32, 32), "no_jp2": False}, 4),
        ({"quality_layers": [20, 1], "progression": "RPCL"}, 4),
        ({"quality_layers": [20, 1]}, 1),
    ],
)
def test_reduce_resolution_handles_common_streams(options, scale):
    assert reduce_resolution(encode_with_pillow(create_pixels(8, (64, 64)), **options), 5)[1] == scale


def create_steep_pixels(shape, signed=False):
    """Smooth, but so steep that a shift of half a pixel shows."""
    y, x = np.indices(shape)
    values = (2048 + 1000 * (np.sin(x / 25) + np.sin(y / 25))).astype(np.int16)
    return values - 2048 if signed else values.view(np.uint16)


def load_compressed_and_uncompressed(values, coded=None, encode=imagecodecs.jpeg2k_encode, **tags):
    """The image from JPEG 2000, and from uncompressed pixels."""
    stream = encode(values if coded is None else coded, reversible=True)
    files = (
        create_dicom(values, syntax=uid.JPEG2000Lossless, stream=stream, **tags),
        create_dicom(values, **tags),
    )
    return [load_image(file).pixels for file in files]


@pytest.mark.parametrize(
    ("shape", "signed", "encode"),
    [
        ((1027, 1101), False, imagecodecs.jpeg2k_encode),
        ((1537, 1541), True, imagecodecs.jpeg2k_encode),
        ((2049, 2051), False, imagecodecs.htj2k_encode),
    ],
)
def test_load_jpeg_2000_matches_uncompressed(shape, signed, encode):
    tags = {"WindowCenter": 0 if signed else 2048, "WindowWidth": 4096}
    actual, expected = load_compressed_and_uncompressed(
        create_steep_pixels(shape, signed), encode=encode, **tags
    )
    assert actual.shape == expected.shape
    assert 0 < np.abs(actual - expected)[:-1, :-1].max() < 0.003


def test_load_jpeg_2000_gives_same_model_input(chest_pixels):
    enlarged = np.asarray(PIL.Image.fromarray(chest_pixels.astype(np.float32)).resize((1100, 1300))) * 16
    values = (enlarged + np.random.default_rng(0).normal(0, 8, enlarged.shape)).clip(0, 4095)
    pair = load_compressed_and_uncompressed(values.astype(np.uint16), WindowCenter=2048, WindowWidth=4096)
    differences = np.abs(
        np.subtract(*(preprocess_image(pixels, 224, (0, 0, 1, 1)) for pixels in pair), dtype=int)
    )
    assert differences.max() <= 2
    assert differences.mean() < 0.15


def test_load_image_keeps_detail_for_larger_side():
    values = create_steep_pixels((1024, 1030))
    stream = imagecodecs.jpeg2k_encode(values, reversible=True)
    for source in (
        values,
        PIL.Image.fromarray(values),
        create_dicom(values, syntax=uid.JPEG2000, stream=stream),
    ):
        assert load_image(source).pixels.shape == (512, 515)
        displayed = load_image(source, side=2048).pixels
        np.testing.assert_allclose(displayed, (values - values.min()) / np.ptp(values), atol=1e-6)


def test_load_jpeg_2000_decodes_fully_with_padding_or_wrong_sign():
    values = create_steep_pixels((1024, 1024), signed=True)
    np.testing.assert_array_equal(*load_compressed_and_uncompressed(values, coded=values.view(np.uint16)))
    values[:101] = -30000
    np.testing.assert_array_equal(*load_compressed_and_uncompressed(values, PixelPaddingValue=-30000))


def test_load_jpeg_2000_detects_truncated_finest_level():
    values = create_pixels(12, (1024, 1024))
    stream = imagecodecs.jpeg2k_encode(values, codecformat="j2k", reversible=True)[:-500] + b"\xff\xd9"
    assert "truncated" in get_load_error(create_dicom(values, syntax=uid.JPEG2000Lossless, stream=stream))


@pytest.mark.parametrize("options", [{}, {"tile_size": (32, 32)}, {"no_jp2": False}])
@pytest.mark.parametrize("side", [16, 512])
def test_load_jpeg_2000_ignores_comment_before_end_marker(options, side):
    values = create_pixels(8, (64, 64))
    stream = encode_with_pillow(values, **options)
    comment = b"\xff\x64\x00\x0a\x00\x01v1 \xff\xd9 "
    expected, actual = (
        load_image(create_dicom(values, syntax=uid.JPEG2000Lossless, stream=data), side=side).pixels
        for data in (stream, stream[:-2] + comment + stream[-2:])
    )
    np.testing.assert_array_equal(actual, expected)
