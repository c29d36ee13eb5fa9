"""One chest gives one reading, however it was saved."""

import imagecodecs
import numpy as np
import PIL.Image
import pytest
from pydicom import Dataset, dcmwrite, uid
from support.dicom_factory import create_dicom, create_non_image, save_dicom

from wetread.imaging import load_image
from wetread.imaging.transforms.preprocess import preprocess_image


def create_pillow_writer(format, mode="L", **options):
    return lambda gray, path: PIL.Image.fromarray(gray).convert(mode).save(path, format, **options)


def write_with_exif_rotation(gray, path):
    image = PIL.Image.fromarray(np.rot90(gray))
    image.getexif()[0x0112] = 6
    image.save(path, "PNG", exif=image.getexif())


def create_16_bit_writer(format, scale):
    return lambda gray, path: PIL.Image.fromarray(gray * np.uint16(scale)).save(path, format)


def create_12_bit_dicom_writer(convert=lambda values: values, **tags):
    return lambda gray, path: save_dicom(create_dicom(convert(gray * np.uint16(16)), 12, **tags), path)


def write_with_voi_lut(gray, path):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [256, 0, 16])
    item.add_new("LUTData", "US", list(range(65535, -1, -257)))
    save_dicom(create_dicom(~gray, VOILUTSequence=[item]), path)


def write_without_preamble(gray, path):
    dataset = create_dicom(gray)
    del dataset.file_meta
    dcmwrite(path, dataset, implicit_vr=True)


def write_jpeg_2000_with_wrong_sign(gray, path):
    stream = imagecodecs.jpeg2k_encode(gray * np.int16(16) - 2048, codecformat="j2k", reversible=True)
    save_dicom(create_dicom(gray.astype(np.uint16), 12, syntax=uid.JPEG2000Lossless, stream=stream), path)


pytestmark = pytest.mark.slow

INVERTED = {"convert": lambda values: 4095 - values, "PhotometricInterpretation": "MONOCHROME1"}
WRITERS = {
    "16-bit PNG": create_16_bit_writer("PNG", 257),
    "16-bit TIFF": create_16_bit_writer("TIFF", 257),
    "12 bits in a 16-bit PNG": create_16_bit_writer("PNG", 16),
    "RGB": create_pillow_writer("PNG", "RGB"),
    "RGBA": create_pillow_writer("PNG", "RGBA"),
    "palette": create_pillow_writer("PNG", "P"),
    "CMYK": create_pillow_writer("TIFF", "CMYK"),
    "EXIF rotation": write_with_exif_rotation,
    "WebP": create_pillow_writer("WEBP", lossless=True, method=0),
    "BMP": create_pillow_writer("BMP"),
    "MONOCHROME1": create_12_bit_dicom_writer(**INVERTED),
    "MONOCHROME1 and INVERSE": create_12_bit_dicom_writer(**INVERTED, PresentationLUTShape="INVERSE"),
    "signed": create_12_bit_dicom_writer(lambda values: values.view(np.int16) - 2048),
    "LUT sequence": write_with_voi_lut,
    "several windows": create_12_bit_dicom_writer(WindowCenter=[2048, 100], WindowWidth=[4096, 50]),
    "empty tags": create_12_bit_dicom_writer(RescaleSlope=None, RescaleIntercept=None, VOILUTSequence=[]),
    "JPEG 2000 against its header": write_jpeg_2000_with_wrong_sign,
    "padding": create_12_bit_dicom_writer(
        lambda values: np.pad(values, 30, constant_values=4095), PixelPaddingValue=4095
    ),
    "overlay bits": create_12_bit_dicom_writer(
        lambda values: values | np.eye(*values.shape, dtype=np.uint16) << 14
    ),
    "colour secondary capture": lambda gray, path: save_dicom(create_dicom(np.dstack([gray] * 3)), path),
    "no preamble": write_without_preamble,
}


@pytest.fixture(scope="module")
def assert_same_reading(model, chest_pixels):
    expected_pixels = load_image(chest_pixels).pixels
    expected_input = preprocess_image(expected_pixels, 224).astype(int)

    def read_probabilities(source):
        return {name: finding.probability for name, finding in model.read(source).all_findings.items()}

    expected_probabilities = read_probabilities(chest_pixels)

    def assert_same(source):
        """Rounding in the model's input can still change a probability slightly."""
        pixels = load_image(source).pixels
        if not np.array_equal(pixels, expected_pixels):
            model_input = preprocess_image(pixels, 224)
            assert np.abs(model_input - expected_input).max() <= 1
            assert np.mean(model_input != expected_input) < 0.01
            assert read_probabilities(source) == pytest.approx(expected_probabilities, abs=0.03)

    return assert_same


@pytest.mark.parametrize("name", WRITERS)
def test_load_image_gives_same_reading_for_any_file_format(assert_same_reading, chest_pixels, tmp_path, name):
    WRITERS[name](chest_pixels, tmp_path / "copy")
    assert_same_reading(tmp_path / "copy")


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize(("dtype", "scale", "offset"), [("u2", 16, 0), ("f4", 1 / 255, 0), ("f8", 8, -1024)])
def test_load_image_gives_same_reading_for_any_array(
    assert_same_reading, chest_pixels, axis, dtype, scale, offset
):
    assert_same_reading(np.stack([chest_pixels.astype(dtype) * scale + offset] * 3, axis))


def test_load_image_reads_cd_directory_as_one_study(model, chest_pixels, tmp_path):
    save_dicom(create_dicom(chest_pixels, StudyInstanceUID="1.1"), tmp_path / "DICOM" / "IM1.DCM")
    save_dicom(create_non_image(uid.MediaStorageDirectoryStorage), tmp_path / "DICOMDIR")
    save_dicom(create_non_image(uid.BasicTextSRStorage), tmp_path / "DICOM" / "SR1")
    save_dicom(create_non_image(uid.GrayscaleSoftcopyPresentationStateStorage), tmp_path / "DICOM" / "PR1")
    (reading,) = model.read_all(tmp_path)
    expected_report = model.read(tmp_path / "DICOM" / "IM1.DCM").report
    assert (reading.id, reading.status, reading.report) == ("1.1", "ok", expected_report)


def test_load_image_accepts_tensor_with_gradient(chest_pixels):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(chest_pixels[None], dtype=torch.bfloat16, requires_grad=True)
    np.testing.assert_array_equal(load_image(tensor).pixels, load_image(chest_pixels.astype(float)).pixels)
