"""Convert a DICOM file or data set to an `Image`."""

from dataclasses import replace

from pydicom import Dataset, dcmread

from wetread.errors import InputError
from wetread.imaging.arrays import compute_reduction_factor, convert_array
from wetread.imaging.dicom.display import convert_to_rgb, render_grayscale
from wetread.imaging.dicom.geometry import apply_shutters, parse_orientation
from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.dicom.pixel_data import decode_frame
from wetread.imaging.dicom.slices import find_middle_frame, resolve_display_tags
from wetread.imaging.image import Frame, Image, check_image_size, resolve_frame_index
from wetread.imaging.transforms.affine import ImageTransform

_CROSS_SECTIONAL_MODALITIES = ("CT", "MR", "PT", "NM")


def load_dicom_file(path: str, frame: Frame, side: int) -> Image:
    """Check a file's header, then read and decode its pixels. `load_image` documents the arguments.

    Raises:
        InputError: If the file is not one decodable image.
    """
    _check_header(path, DicomMetadata.read(path), frame)
    dataset = dcmread(path, force=True)
    if not DicomMetadata(dataset).has_pixels:  # pydicom drops encapsulated pixel data that lacks its end
        raise InputError(path, "truncated: the file ends inside its pixel data")
    return convert_dataset(path, dataset, frame, side)


def convert_dataset(name: str, dataset: object, frame: Frame, side: int) -> Image:
    """Decode a pydicom `Dataset` without modifying it. `load_image` documents the arguments.

    Raises:
        InputError: If `dataset` is of another type, or is not one decodable image.
    """
    if not isinstance(dataset, Dataset):
        raise InputError(name, "not a path, a pydicom Dataset, a PIL image, a NumPy array or a tensor")
    metadata = DicomMetadata(dataset)
    frame_index = _check_header(name, metadata, frame)
    if frame == "middle":
        frame_index = find_middle_frame(metadata, frame_index)
    stored = decode_frame(name, metadata, frame_index, side)
    modality = metadata.get_code("Modality")
    if stored.values.ndim == 3 or stored.photometric == "PALETTE COLOR":
        image = convert_array(name, convert_to_rgb(metadata, stored), side)
    elif frame is None:
        image = Image(name, render_grayscale(metadata, stored, side))
    else:
        display_tags = resolve_display_tags(metadata, frame_index)
        image = Image(
            name, render_grayscale(display_tags, stored, side, modality in _CROSS_SECTIONAL_MODALITIES)
        )
    rows, columns = stored.full_shape
    return replace(
        image,
        pixels=apply_shutters(metadata, image.pixels, compute_reduction_factor(stored.full_shape, side)),
        age=metadata.age,
        modality=modality or None,
        orientation=parse_orientation(metadata),
        source_transform=ImageTransform((columns, rows), metadata.pixel_spacing),
    )


def _check_header(name: str, metadata: DicomMetadata, frame: Frame) -> int:
    """Return the index of the requested frame, if the header describes an image of an acceptable size."""
    if not metadata.has_pixels:
        kind = metadata.non_image_kind
        cause = f"not an image but {kind}" if kind else "truncated, or saved without its image"
        raise InputError(name, f"DICOM with no pixel data: {cause}")
    frame_index = resolve_frame_index(name, metadata.frame_count, frame)
    columns, rows = metadata.size
    check_image_size(name, rows, columns)
    return frame_index
