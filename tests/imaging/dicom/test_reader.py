"""DICOM: transfer syntaxes, the grayscale pipeline, color, ages and damage."""

import copy
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, config, dcmread, dcmwrite, uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_modality_lut, apply_voi_lut, convert_color_space
from support.dicom_factory import create_dicom, create_non_image, create_pixels, save_dicom
from support.image_assertions import assert_loads_as, get_load_error

from wetread.errors import InputError
from wetread.imaging import load_image
from wetread.imaging.dicom import metadata

PIXELS_12_BIT = create_pixels(12)
DISPLAYED = PIXELS_12_BIT / 4095
SIGNED = PIXELS_12_BIT.astype(np.int16) - 2048
COLOR = np.dstack([create_pixels(), create_pixels()[::-1], create_pixels()[:, ::-1]])
LUMA = COLOR @ [0.299, 0.587, 0.114] / 255

encode_jpeg_2000 = partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True)
ENCODERS = {
    uid.JPEGExtended12Bit: partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12),
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(encode_jpeg_2000, bitspersample=12),
    uid.JPEG2000: partial(encode_jpeg_2000, codecformat="jp2"),
    uid.HTJ2KLossless: partial(imagecodecs.htj2k_encode, reversible=True),
}
UNCOMPRESSED_SYNTAXES = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
SYNTAXES = [*UNCOMPRESSED_SYNTAXES, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, *ENCODERS]


def create_encoded_dicom(syntax, values=PIXELS_12_BIT, **tags):
    if syntax in ENCODERS:
        return create_dicom(values, 12, syntax=syntax, stream=ENCODERS[syntax](values), **tags)
    if syntax == uid.RLELossless:
        dataset = create_dicom(values, 12, **tags)
        dataset.compress(syntax)
        return dataset
    return create_dicom(values if syntax.is_little_endian else values.byteswap(), 12, syntax=syntax, **tags)


def create_lut_sequence(first, table, vr):
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(table), first, 16])
    item.add_new("LUTData", vr, table.tolist() if vr == "US" else table.astype("<u2").tobytes())
    return [item]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "IM0001"


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("signed", [0, 1])
def test_load_dicom_decodes_transfer_syntax(path, syntax, signed):
    lossy = syntax == uid.JPEGExtended12Bit
    signed = signed and not lossy
    dataset = create_encoded_dicom(syntax, PIXELS_12_BIT ^ 2048 if signed else PIXELS_12_BIT)
    dataset.PixelRepresentation = int(signed)
    for source in (save_dicom(dataset, path), dataset):
        assert_loads_as(source, DISPLAYED, 0.002 if lossy else 1e-5)


@pytest.mark.parametrize("syntax", UNCOMPRESSED_SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_load_dicom_accepts_missing_preamble_and_file_meta(path, syntax):
    dataset = create_encoded_dicom(syntax)
    del dataset.file_meta
    dcmwrite(path, dataset, implicit_vr=syntax.is_implicit_VR, little_endian=syntax.is_little_endian)
    assert b"DICM" not in path.read_bytes()
    assert_loads_as(path, DISPLAYED)


@given(
    signed=st.booleans(),
    slope=st.sampled_from([1, 0.5, 2, -1]),
    intercept=st.integers(-2000, 2000),
    offset=st.integers(-500, 500),
    width=st.integers(1000, 9000),
    function=st.sampled_from(["LINEAR", "LINEAR_EXACT", "SIGMOID"]),
)
def test_load_dicom_window_matches_pydicom(signed, slope, intercept, offset, width, function):
    values = SIGNED if signed else PIXELS_12_BIT
    dataset = create_dicom(
        values, 12, RescaleSlope=slope, RescaleIntercept=intercept, VOILUTFunction=function
    )
    rescaled = apply_modality_lut(values, dataset)
    dataset.WindowCenter, dataset.WindowWidth = [round(rescaled.mean()) + offset, 5], [width, 10]
    black, white = apply_voi_lut(np.array([-30.0, 30.0]) * width + rescaled.mean(), dataset)
    assert_loads_as(dataset, (apply_voi_lut(rescaled, dataset) - black) / (white - black))


@pytest.mark.parametrize("vr", ["US", "OW"])
@pytest.mark.parametrize(("values", "first"), [(PIXELS_12_BIT, 500), (SIGNED, -1500)])
@pytest.mark.parametrize("keyword", ["ModalityLUTSequence", "VOILUTSequence"])
def test_load_dicom_lut_sequence_matches_pydicom(path, keyword, values, first, vr):
    table = (np.linspace(0, 1, 3000) ** 2 * 65535).astype(int)
    dataset = create_dicom(values, 12, **{keyword: create_lut_sequence(first, table, vr)})
    assert_loads_as(
        save_dicom(dataset, path), apply_voi_lut(apply_modality_lut(values, dataset), dataset) / 65535
    )


@pytest.mark.parametrize(
    ("photometric", "shape", "inverted"),
    [
        ("MONOCHROME1", None, True),
        ("MONOCHROME1", "INVERSE", True),
        ("MONOCHROME1", "IDENTITY", True),
        ("MONOCHROME2", "INVERSE", True),
        ("MONOCHROME2", "IDENTITY", False),
    ],
)
def test_load_dicom_inverts_once(photometric, shape, inverted):
    dataset = create_dicom(
        PIXELS_12_BIT, 12, PhotometricInterpretation=photometric, PresentationLUTShape=shape
    )
    assert_loads_as(dataset, 1 - DISPLAYED if inverted else DISPLAYED)


@pytest.mark.parametrize(
    "tags",
    [
        dict.fromkeys(["RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth", "NumberOfFrames"]),
        dict.fromkeys(["PixelPaddingValue", "VOILUTFunction", "PhotometricInterpretation", "BitsStored"]),
        {"ModalityLUTSequence": [], "VOILUTSequence": [Dataset()]},
        {"RescaleSlope": 0, "WindowCenter": 0, "WindowWidth": 0},
        {"WindowCenter": 30000, "WindowWidth": 100},
        {"HighBit": 15},
    ],
)
def test_load_dicom_ignores_empty_and_invalid_tags(path, tags):
    assert_loads_as(save_dicom(create_dicom(PIXELS_12_BIT, 12, **tags), path), DISPLAYED)


def test_load_dicom_uses_first_window(path):
    dataset = create_dicom(PIXELS_12_BIT, 12, WindowCenter=[2048, 300, 3000], WindowWidth=[4096, 200, 900])
    assert_loads_as(save_dicom(dataset, path), DISPLAYED)


def test_load_dicom_ignores_non_numeric_window(path):
    data = save_dicom(
        create_dicom(PIXELS_12_BIT, 12, WindowCenter="1234", WindowWidth="4321"), path
    ).read_bytes()
    path.write_bytes(data.replace(b"4321", b"none"))
    assert_loads_as(path, DISPLAYED)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("fill", "tags"),
    [
        (-9000, {"PixelPaddingValue": -9000}),
        (-9000, {"PixelPaddingValue": 2**16 - 9000}),
        (9000, {"PixelPaddingValue": 9999, "PixelPaddingRangeLimit": 8000}),
    ],
)
def test_load_dicom_renders_padding_black(photometric, fill, tags):
    dataset = create_dicom(
        np.pad(SIGNED, 4, constant_values=fill), PhotometricInterpretation=photometric, **tags
    )
    assert_loads_as(dataset, np.pad(DISPLAYED if photometric == "MONOCHROME2" else 1 - DISPLAYED, 4))


def test_load_dicom_ignores_unused_bits():
    marked = PIXELS_12_BIT.copy()
    marked[10:20] |= 0x8000
    assert_loads_as(create_dicom(marked, 12), DISPLAYED)
    stream = imagecodecs.jpeg8_encode(marked, lossless=True, bitspersample=16)
    assert_loads_as(create_dicom(marked, 12, syntax=uid.JPEGLosslessSV1, stream=stream), DISPLAYED)
    assert_loads_as(create_dicom(PIXELS_12_BIT << 4, 12, HighBit=15), DISPLAYED)


@pytest.mark.parametrize(
    ("coded", "depth", "header_values", "header_bits"),
    [
        (SIGNED, 12, SIGNED, 12),
        (SIGNED, 16, PIXELS_12_BIT, 12),  # signed numbers, called unsigned
        (SIGNED.view(np.uint16) & 4095, 12, SIGNED, 16),  # the bits of signed numbers, coded as unsigned
        ((PIXELS_12_BIT << 4).view(np.int16) >> 4, 12, PIXELS_12_BIT, 12),  # the reverse
        (PIXELS_12_BIT, 12, SIGNED, 12),  # unsigned numbers, called signed
        (PIXELS_12_BIT * 16, 16, PIXELS_12_BIT, 12),
        (PIXELS_12_BIT, 12, create_pixels(), 8),
    ],
)
def test_load_dicom_resolves_jpeg_2000_header_mismatch(coded, depth, header_values, header_bits):
    stream = encode_jpeg_2000(coded, bitspersample=depth)
    assert_loads_as(
        create_dicom(header_values, header_bits, syntax=uid.JPEG2000Lossless, stream=stream), DISPLAYED
    )


def test_load_dicom_decodes_32_bit_and_float():
    assert_loads_as(create_dicom(SIGNED.astype(np.int32) * 1000), DISPLAYED)
    dataset = create_dicom(
        DISPLAYED.astype(np.float32), FloatPixelData=DISPLAYED.astype(np.float32).tobytes()
    )
    del dataset.PixelData
    assert_loads_as(dataset, DISPLAYED)


def test_load_dicom_decodes_color():
    ybr = convert_color_space(COLOR, "RGB", "YBR_FULL")
    jpeg = partial(imagecodecs.jpeg8_encode, COLOR, level=100, subsampling="444")
    baseline = partial(create_dicom, COLOR, syntax=uid.JPEGBaseline8Bit)
    rle_dataset = create_dicom(COLOR, PlanarConfiguration=0)
    rle_dataset.compress(uid.RLELossless)
    for dataset in (
        create_dicom(COLOR),
        create_dicom(COLOR, PlanarConfiguration=1, PixelData=COLOR.transpose(2, 0, 1).tobytes()),
        create_dicom(ybr, PhotometricInterpretation="YBR_FULL"),
        baseline(stream=jpeg(), PhotometricInterpretation="YBR_FULL_422"),
        baseline(stream=jpeg()),
        baseline(stream=jpeg(outcolorspace="RGB")),
        create_dicom(
            COLOR, syntax=uid.JPEG2000, stream=encode_jpeg_2000(COLOR), PhotometricInterpretation="YBR_RCT"
        ),
        create_dicom(COLOR, syntax=uid.JPEGLSLossless, stream=imagecodecs.jpegls_encode(COLOR)),
        rle_dataset,
    ):
        assert_loads_as(dataset, LUMA, 0.01)
        assert load_image(dataset).colourfulness == pytest.approx(load_image(COLOR).colourfulness, abs=0.02)


def test_load_dicom_decodes_palette_without_modifying_dataset():
    dataset = create_dicom(255 - create_pixels(), PhotometricInterpretation="PALETTE COLOR")
    table = (np.arange(256)[::-1] * 257).astype("<u2").tobytes()
    for color in ("Red", "Green", "Blue"):
        dataset.add_new(f"{color}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(f"{color}PaletteColorLookupTableData", "OW", table)
    del dataset.file_meta
    before = copy.deepcopy(dataset)
    assert_loads_as(dataset, create_pixels() / 255)
    assert dataset == before
    assert not hasattr(dataset, "file_meta")


@pytest.mark.parametrize("tags", [{}, {"PixelPaddingValue": 7}, {"WindowCenter": 9, "WindowWidth": 40}])
def test_load_dicom_keeps_blank_image_constant(tags):
    assert np.ptp(load_image(create_dicom(np.full((8, 8), 7, np.uint16), **tags)).pixels) == 0


@pytest.mark.parametrize(
    ("age", "birth_date", "study_date", "years"),
    [
        ("045Y", "20200101", "20210101", 45),
        ("62", "", "", 62),
        ("018M", "", "", 1.5),
        ("002W", "", "", 14 / 365.25),
        ("003D", "", "", 3 / 365.25),
        ("", "20040301", "20200301", 16),
        ("old", "1980.03.01", "20200301", 40),
        ("000Y", "20200301", "20200311", 10 / 365.25),
        ("000D", "20200301", "20200301", 0),
        ("000D", "", "20200301", None),
        ("000Y", "20200301", "20200301", None),
        ("999Y", "", "", None),
        ("", "20200301", "20200301", None),
        ("", "19000101", "19010101", None),
        ("", "19000101", "20100101", None),
        ("", "20200301", "20000101", None),
        ("", "00000000", "20201345", None),
    ],
)
def test_load_dicom_reads_age(path, age, birth_date, study_date, years):
    with config.disable_value_validation():
        save_dicom(
            create_dicom(
                PIXELS_12_BIT,
                PatientAge=age,
                PatientBirthDate=birth_date,
                StudyDate=study_date,
                Modality="DX",
            ),
            path,
        )
    image = load_image(path)
    assert (image.age, image.modality) == (pytest.approx(years), "DX")


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_load_dicom_detects_truncated_file(path, syntax):
    data = save_dicom(create_encoded_dicom(syntax), path).read_bytes()
    for length in [*range(132, 600, 11), *range(600, len(data) - 12, 211)]:
        path.write_bytes(data[:length])
        assert "truncated" in get_load_error(path), length


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("end", [b"", b"\xff\xd9"])
def test_load_dicom_detects_truncated_codestream(syntax, end):
    stream = ENCODERS[syntax](PIXELS_12_BIT)
    assert "truncated" in get_load_error(
        create_dicom(PIXELS_12_BIT, 12, syntax=syntax, stream=stream[: len(stream) * 3 // 4] + end)
    )


def test_load_dicom_detects_truncated_rle():
    stream = get_frame(create_encoded_dicom(uid.RLELossless).PixelData, 0, number_of_frames=1)
    assert "truncated" in get_load_error(
        create_dicom(PIXELS_12_BIT, 12, syntax=uid.RLELossless, stream=stream[:-200])
    )


@given(st.integers(132, 520), st.integers(0, 255))
def test_load_dicom_survives_damaged_header(tmp_path_factory, offset, byte):
    path = tmp_path_factory.getbasetemp() / "damaged"
    data = bytearray(
        save_dicom(create_dicom(PIXELS_12_BIT, 12, WindowCenter=2000, WindowWidth=4000), path).read_bytes()
    )
    data[offset] = byte
    path.write_bytes(data)
    try:
        pixels = load_image(path).pixels
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert 0 <= pixels.min() <= pixels.max() <= 1


def test_load_dicom_rejects_non_image_and_multi_frame(path):
    assert "Basic Text SR" in get_load_error(save_dicom(create_non_image(uid.BasicTextSRStorage), path))
    assert "no pixel data" in get_load_error(Dataset())
    assert "3 frames" in get_load_error(
        save_dicom(create_dicom(PIXELS_12_BIT, NumberOfFrames=3, PixelData=PIXELS_12_BIT.tobytes() * 3), path)
    )
    assert "2 frames" in get_load_error(create_dicom(PIXELS_12_BIT, PixelData=PIXELS_12_BIT.tobytes() * 2))
    assert "MPEG2" in get_load_error(create_dicom(PIXELS_12_BIT, syntax=uid.MPEG2MPML, stream=bytes(64)))


def test_load_dicom_enforces_size_limits(path, monkeypatch):
    assert "too large" in get_load_error(
        save_dicom(create_dicom(PIXELS_12_BIT, Rows=60000, Columns=60000), path)
    )
    stream = ENCODERS[uid.JPEGLosslessSV1](PIXELS_12_BIT).replace(b"\x0c\0\x30\0\x28", b"\x0c\xee\0\xee\0")
    assert "too large" in get_load_error(
        create_dicom(PIXELS_12_BIT, syntax=uid.JPEGLosslessSV1, stream=stream)
    )
    stream = encode_jpeg_2000(np.dstack([PIXELS_12_BIT] * 9), planar=False)
    assert "9 channels" in get_load_error(
        create_dicom(PIXELS_12_BIT, syntax=uid.JPEG2000Lossless, stream=stream)
    )
    monkeypatch.setattr(metadata, "MAX_FILE_BYTES", 1000)
    assert "inflates" in get_load_error(
        save_dicom(create_encoded_dicom(uid.DeflatedExplicitVRLittleEndian), path)
    )


def test_load_dicom_is_thread_safe(path):
    padded = create_dicom(
        PIXELS_12_BIT,
        12,
        PixelData=PIXELS_12_BIT.tobytes() + bytes(10),
        PhotometricInterpretation="MONOCHROME1",
    )
    dataset, filters = dcmread(save_dicom(padded, path)), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(assert_loads_as, expected=1 - DISPLAYED), [path, dataset] * 20))
    assert (dataset, warnings.filters) == (dcmread(path), filters)


def test_load_dicom_reads_example(example_path):
    image = load_image(example_path)
    assert image.pixels.shape == (325, 306)
    assert image.pixels[60:160, 145:165].mean() > image.pixels[60:160, 70:110].mean() + 0.1  # spine, lung


@pytest.mark.parametrize(
    ("name", "shape", "age"),
    [
        ("chest_full_size.png", (624, 512), None),
        ("chest_jpeg.dcm", (512, 512), 62),
        ("chest_jpeg2000.dcm", (651, 613), 64.5),
        ("chest_no_preamble", (440, 440), None),
    ],
)
def test_load_dicom_renders_real_chests_with_bright_bone(shared_data, name, shape, age):
    image = load_image(shared_data / "radiographs" / name)
    assert (image.pixels.shape, image.age) == (shape, pytest.approx(age, abs=0.1))
    band = image.pixels[shape[0] // 5 : shape[0] // 2].mean(axis=0)
    assert band[shape[1] // 2] > band[shape[1] * 3 // 10] + 0.1


def test_load_dicom_real_lossy_file_matches_lossless(shared_data):
    directory = shared_data / "radiographs"
    assert_loads_as(directory / "hip_jpeg_12bit.dcm", load_image(directory / "hip_jpeg_ls.dcm").pixels, 0.05)


def test_load_dicom_real_jpeg_2000_matches_jpeg(shared_data):
    files = [shared_data / "radiographs" / f"leg_{name}_lossless.dcm" for name in ("jpeg2000", "jpeg")]
    np.testing.assert_array_equal(*(load_image(file, side=2048).pixels for file in files))
    differences = np.abs(np.subtract(*(load_image(file).pixels for file in files)))
    assert differences.mean() < 0.25 / 255
    assert np.quantile(differences, 0.99) < 1 / 255
    assert differences.max() < 0.05  # at sharp edges


@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"WindowCenter": 2000, "WindowWidth": 1000},
        {"WindowCenter": 2000, "WindowWidth": 3001, "PhotometricInterpretation": "MONOCHROME1"},
        {"WindowCenter": 2000, "WindowWidth": 1000, "VOILUTFunction": "SIGMOID"},
        {"RescaleSlope": -2, "RescaleIntercept": 5},
    ],
)
@pytest.mark.parametrize("scale", [1, 16])
def test_load_dicom_reduces_to_block_means_of_full_resolution(tags, scale):
    dataset = create_dicom(create_pixels(12, (83, 101)) * np.uint16(scale), **tags)
    blocks = load_image(dataset).pixels[:80, :100].reshape(20, 4, 25, 4)
    image = load_image(dataset, side=20)
    np.testing.assert_allclose(image.pixels, blocks.mean(axis=(1, 3)), atol=2.5e-4)
    assert image.transform.source_size == (101, 83)


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEGLosslessSV1], ids=["jpeg2000", "jpeg"])
@pytest.mark.parametrize("has_item_tag", [False, True])
def test_load_dicom_accepts_incomplete_encapsulation(syntax, has_item_tag):
    stream = bytes(ENCODERS[syntax](PIXELS_12_BIT))
    stream += bytes(len(stream) % 2)
    item_header = b"\xfe\xff\x00\xe0" + len(stream).to_bytes(4, "little") if has_item_tag else b""
    assert_loads_as(create_dicom(PIXELS_12_BIT, 12, syntax=syntax, PixelData=item_header + stream), DISPLAYED)


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("Insufficient memory (case 4)")])
def test_load_dicom_reports_lack_of_memory_and_not_damage(monkeypatch, error):
    def raise_error(*args, **kwargs):
        raise error

    dataset = create_encoded_dicom(uid.JPEG2000Lossless)
    monkeypatch.setattr(imagecodecs, "jpeg2k_decode", raise_error)
    assert get_load_error(dataset).startswith("not enough memory")
