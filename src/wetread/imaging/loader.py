"""Load an image, or only its header, from a file or from memory."""

import os
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.errors import InputError
from wetread.imaging.arrays import convert_array
from wetread.imaging.codecs import raster
from wetread.imaging.codecs.errors import translate_decoder_errors
from wetread.imaging.file_type import is_dicom
from wetread.imaging.image import DEFAULT_SHORT_SIDE, Frame, Image, resolve_frame_index

# pydicom is slow to import, so the modules that use it are imported only for a DICOM source.
if TYPE_CHECKING:
    from pydicom import Dataset

    from wetread.imaging.dicom.metadata import DicomMetadata

ImageSource: TypeAlias = Union[str, os.PathLike[str], "Dataset", PIL.Image.Image, NDArray[Any]]


def load_image(source: ImageSource, frame: Frame = None, side: int = DEFAULT_SHORT_SIDE) -> Image:
    """Decode one image. This function is thread-safe.

    Args:
        source: A path, a pydicom `Dataset`, a PIL image, a NumPy array or a PyTorch tensor.
        frame: Of a file with several frames or pages, an index from 0, or `"middle"`.
        side: The minimum short side to which a large image is reduced. Models expect the default.

    Returns:
        The image. A DICOM image keeps its stored orientation; see `Image.apply_orientation`.

    Raises:
        RefusedError: If the file has several frames and `frame` is None.
        InputError: For every other failure.
    """
    name = get_source_name(source)
    with translate_decoder_errors(name):
        if _is_array(source):
            resolve_frame_index(name, 1, frame)
            return convert_array(name, _convert_to_numpy(source), side)
        if isinstance(source, PIL.Image.Image):
            return raster.convert_pillow_image(name, source, frame, side)
        is_path = isinstance(source, str | os.PathLike)
        if is_path and not is_dicom(name):
            return raster.load_raster_file(name, frame, side)

        from wetread.imaging.dicom import reader

        if is_path:
            return reader.load_dicom_file(name, frame, side)
        return reader.convert_dataset(name, source, frame, side)


def read_metadata(source: ImageSource) -> "DicomMetadata | None":
    """Return the header of a DICOM source, without reading its pixels.

    Returns:
        None if `source` is not DICOM or its header is unreadable, in which case `load_image` reports why.
    """
    if _is_array(source) or isinstance(source, PIL.Image.Image):
        return None
    try:
        if isinstance(source, str | os.PathLike) and not is_dicom(os.fspath(source)):
            return None

        from pydicom import Dataset

        from wetread.imaging.dicom.metadata import DicomMetadata

        if isinstance(source, str | os.PathLike):
            return DicomMetadata.read(source)
        return DicomMetadata(source) if isinstance(source, Dataset) else None
    except (InputError, OSError, ValueError):  # ValueError: a path with a null character
        return None


def get_source_name(source: ImageSource) -> str:
    """Return the path of `source`, or a description such as `<array>` if it has none."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if _is_array(source):
        return "<array>"
    filename = getattr(source, "filename", None)
    if filename and isinstance(filename, str):
        return filename
    return "<image>" if isinstance(source, PIL.Image.Image) else f"<{type(source).__name__.lower()}>"


def _is_array(source: object) -> bool:
    return hasattr(source, "__dlpack__")


def _convert_to_numpy(array: Any) -> NDArray[Any]:
    if hasattr(array, "detach"):  # a PyTorch tensor, which may track gradients or be on a GPU
        array = array.detach().cpu()
        if array.is_floating_point():
            array = array.double()  # NumPy has no bfloat16
    return np.asarray(array)
