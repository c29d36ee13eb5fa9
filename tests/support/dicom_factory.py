"""Build the images and DICOM objects that tests read."""

import io

import numpy as np
import PIL.Image
from pydicom import Dataset, dcmwrite, uid
from pydicom.encaps import encapsulate


def create_pixels(bits=8, shape=(48, 40)):
    """Return a smooth, slightly noisy, asymmetric image that spans the whole range of `bits`."""
    y, x = np.indices(shape)
    values = np.sin(y / 9) + x / 15 + np.random.default_rng(0).normal(0, 0.02, shape)
    values = (values - values.min()) / np.ptp(values)
    return (values * (2**bits - 1)).round().astype(np.uint8 if bits <= 8 else np.uint16)


def create_item(**tags):
    """Return a data set with `tags`, for use in a sequence."""
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def create_non_image(sop_class, **tags):
    """Return an object of `sop_class` without pixel data, in the study 1.1."""
    dataset = create_item(SOPClassUID=sop_class, SOPInstanceUID="1.2.3.5", StudyInstanceUID="1.1")
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.update(tags)
    return dataset


def create_dicom(values, bits=None, *, syntax=uid.ExplicitVRLittleEndian, stream=None, **tags):
    """Return an image that holds `values` uncompressed, or `stream` as their compressed form."""
    bits = bits or 8 * values.itemsize
    dataset = create_item(
        SOPClassUID=uid.ComputedRadiographyImageStorage,
        SOPInstanceUID="1.2.3.4",
        Rows=values.shape[0],
        Columns=values.shape[1],
        SamplesPerPixel=3 if values.ndim == 3 else 1,
        PhotometricInterpretation="RGB" if values.ndim == 3 else "MONOCHROME2",
        BitsAllocated=8 * values.itemsize,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=int(values.dtype.kind == "i"),
        PixelData=values.tobytes() if stream is None else encapsulate([bytes(stream)], 2),
    )
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.update(tags)
    return dataset


def create_dicom_bytes(
    study_uid="1.2.3", instance_uid=None, pixels=None, syntax=uid.ExplicitVRLittleEndian, **tags
):
    """Return the file of a DX image, as a modality would send it."""
    if pixels is None:
        pixels = np.arange(1024).reshape(32, 32).astype(np.uint8)
    default_tags = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "StudyInstanceUID": study_uid,
        "SOPInstanceUID": f"{study_uid}.1" if instance_uid is None else instance_uid,
        "Modality": "DX",
    }
    return encode_dicom(create_dicom(pixels, syntax=syntax, **default_tags | tags))


def encode_dicom(dataset):
    buffer = io.BytesIO()
    dcmwrite(buffer, dataset, enforce_file_format=True)
    return buffer.getvalue()


def save_dicom(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_dicom(dataset))
    return path


def encode_png(pixels):
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()
