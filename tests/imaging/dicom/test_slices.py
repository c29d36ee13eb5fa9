"""Single frames, slices of CT and MR, and the key image of a study."""

import copy

import imagecodecs
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread, examples, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut
from support.dicom_factory import create_dicom, create_item, create_pixels, save_dicom
from support.image_assertions import assert_loads_as

from wetread.errors import InputError, RefusedError
from wetread.imaging import Study, find_studies, key_image, load_image

FRAMES = np.stack([np.roll(create_pixels(12), 7 * index, axis=0) for index in range(5)])
ENCODERS = {uid.JPEGLSLossless: imagecodecs.jpegls_encode, uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode}
AXIAL, SAGITTAL = [1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, -1]


def create_multi_frame(syntax=uid.ExplicitVRLittleEndian, **tags):
    values = FRAMES.byteswap() if syntax == uid.ExplicitVRBigEndian else FRAMES
    dataset = create_dicom(FRAMES[0], 12, NumberOfFrames=5, PixelData=values.tobytes(), **tags)
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax in ENCODERS:
        dataset.PixelData = encapsulate([bytes(ENCODERS[syntax](frame)) for frame in FRAMES], 2, False)
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def create_sequence(**tags):
    return [create_item(**tags)]


def apply_window(values, center, width):
    return ((values - (center - 0.5)) / (width - 1) + 0.5).clip(0, 1)


def assert_frame_equals(source, frame, expected):
    assert_loads_as(source, expected, frame=frame)


@pytest.mark.parametrize("syntax", [*uid.UncompressedTransferSyntaxes, uid.RLELossless, *ENCODERS])
def test_load_frame_from_dicom(syntax, tmp_path):
    path = save_dicom(create_multi_frame(syntax), tmp_path / "series")
    for frame, index in [(0, 0), (4, 4), ("middle", 2)]:
        assert_frame_equals(path, frame, FRAMES[index] / 4095)
    with pytest.raises(RefusedError, match="5 frames"):
        load_image(path)


def test_load_frame_decodes_no_other_frame():
    dataset = create_multi_frame(uid.JPEGLSLossless)
    dataset.PixelData = encapsulate(
        [b"junk", b"junk", imagecodecs.jpegls_encode(FRAMES[2]), b"junk", b"junk"]
    )
    assert_frame_equals(dataset, "middle", FRAMES[2] / 4095)


@pytest.mark.parametrize("frame", [5, -1, "last", 1.5])
@pytest.mark.parametrize("source", [create_multi_frame(), FRAMES[0], PIL.Image.fromarray(create_pixels())])
def test_load_frame_rejects_invalid_index(source, frame):
    with pytest.raises(InputError, match="has no frame") as caught:
        load_image(source, frame)
    assert not isinstance(caught.value, RefusedError)


def test_load_frame_detects_truncated_series():
    dataset = create_multi_frame()
    dataset.PixelData = dataset.PixelData[:-100]
    with pytest.raises(InputError, match="truncated"):
        load_image(dataset, 0)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_load_frame_from_tiff(compression, tmp_path):
    pages = [create_pixels(), create_pixels(16, (30, 20)), ~create_pixels()]
    first, *others = map(PIL.Image.fromarray, pages)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others, compression=compression)
    assert_frame_equals(tmp_path / "a.tif", "middle", pages[1] / 65535)
    with PIL.Image.open(tmp_path / "a.tif") as opened:
        assert_frame_equals(opened, 2, pages[2] / 255)
        assert opened.tell() == 0
    with pytest.raises(RefusedError, match="3 frames or pages"):
        load_image(tmp_path / "a.tif")


def test_load_frame_middle_of_single_image(example_path):
    assert np.array_equal(load_image(example_path, "middle").pixels, load_image(example_path).pixels)


def test_load_frame_applies_functional_groups():
    dataset = create_multi_frame(Modality="CT", WindowCenter=0, WindowWidth=2000)
    dataset.SharedFunctionalGroupsSequence = create_sequence(
        PixelValueTransformationSequence=create_sequence(
            RescaleSlope=0.5, RescaleIntercept=-1024, RescaleType="HU"
        ),
        FrameVOILUTSequence=create_sequence(WindowCenter=50, WindowWidth=350),
    )
    frame_groups = create_sequence(FrameVOILUTSequence=create_sequence(WindowCenter=-600, WindowWidth=1500))
    dataset.PerFrameFunctionalGroupsSequence = (
        create_sequence() + frame_groups + create_sequence() + create_sequence() + create_sequence()
    )
    before = copy.deepcopy(dataset)
    assert_frame_equals(dataset, 0, apply_window(FRAMES[0] / 2 - 1024, 50, 350))
    assert_frame_equals(dataset, 1, apply_window(FRAMES[1] / 2 - 1024, -600, 1500))
    assert dataset == before


def test_load_frame_middle_by_position():
    dataset = create_multi_frame()
    dataset.SharedFunctionalGroupsSequence = create_sequence(
        PlaneOrientationSequence=create_sequence(ImageOrientationPatient=AXIAL)
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        create_sequence(PlanePositionSequence=create_sequence(ImagePositionPatient=[0, 0, z]))[0]
        for z in (0, 2, 4, 1, 3)
    ]
    assert_frame_equals(dataset, "middle", FRAMES[1] / 4095)


def test_load_frame_keeps_narrow_ct_window():
    hounsfield_units = np.full((128, 128), -1000, np.int16)
    hounsfield_units[60:76, 60:76] = create_pixels(shape=(16, 16)) // 4
    hounsfield_units[:8] = 3000  # padding, which a window alone would show white
    tags = {"Modality": "CT", "RescaleIntercept": -1024, "WindowCenter": 40, "WindowWidth": 80}
    expected = np.where(hounsfield_units == 3000, 0, apply_window(hounsfield_units, 40, 80))
    assert_frame_equals(
        create_dicom(hounsfield_units + 1024, PixelPaddingValue=4024, **tags), "middle", expected
    )


@pytest.mark.parametrize("tags", [{}, {"WindowCenter": None, "WindowWidth": None}])
def test_load_frame_defaults_to_soft_tissue_window(tags):
    dataset = dcmread(examples.get_path("ct"))
    dataset.update(create_sequence(**tags)[0])
    assert_frame_equals(
        dataset, "middle", apply_window(apply_modality_lut(dataset.pixel_array, dataset), 40, 400)
    )
    assert dataset.get("WindowCenter") is None


def test_load_frame_windows_or_normalizes_mr():
    dataset = dcmread(examples.get_path("mr"))
    values = dataset.pixel_array
    assert_frame_equals(dataset, "middle", (apply_voi_lut(values, dataset) + 2**15) / (2**16 - 1))
    del dataset.WindowCenter
    assert_frame_equals(dataset, "middle", (values - values.min()) / np.ptp(values))


def create_slice(series, z=None, axes=AXIAL, **tags):
    if z is not None:
        tags |= {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": axes}
    return create_dicom(
        create_pixels(shape=(4, 4)), StudyInstanceUID="1.1", SeriesInstanceUID=f"1.1.{series}", **tags
    )


@given(st.permutations(range(7)))
def test_key_image_is_middle_of_largest_series(order):
    images = [
        create_slice(1, 50),
        *(create_slice(2, z, InstanceNumber=n) for n, z in enumerate(order)),
        create_slice(2, 9, SAGITTAL),
    ]
    assert key_image(Study("a", tuple(images))).ImagePositionPatient[2] == 3


def test_key_image_falls_back_to_instance_number(tmp_path):
    for name, number in zip("abc", (9, 100, 10), strict=True):
        save_dicom(create_slice(1, InstanceNumber=number), tmp_path / name)
    [study] = find_studies(tmp_path)
    assert key_image(study) == str(tmp_path / "c")


@pytest.mark.parametrize(
    "tags", [{"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, {"SeriesDescription": "3-pl_Loc"}]
)
def test_key_image_ranks_localizer_last(tags):
    localizers, other = (
        [create_slice(1, z, **tags) for z in range(3)],
        create_slice(2, SeriesDescription="t2 block"),
    )
    assert key_image(Study("a", (*localizers, other))) is other
    assert key_image(Study("a", tuple(localizers))) is localizers[1]


def test_key_image_counts_frames_and_skips_unreadable(tmp_path):
    volume = create_multi_frame(SeriesInstanceUID="1.1.9")
    missing = [str(tmp_path / name) for name in "abcdefg"]
    assert key_image(Study("a", (*missing, create_slice(1, 0), create_slice(1, 1), volume))) is volume
    assert key_image(Study("a", tuple(missing))) == missing[0]
