"""The decoded image, and the limits that apply before decoding."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.errors import InputError, RefusedError
from wetread.imaging.transforms.affine import ImageTransform

Frame: TypeAlias = int | Literal["middle"] | None

MAX_PIXELS = 80_000_000
DEFAULT_SHORT_SIDE = 512


class Orientation(NamedTuple):
    """The steps that bring a frontal image to the standard orientation: head up, patient's left on the right.

    Attributes:
        quarter_turns: Counterclockwise quarter turns, which are applied first.
        is_mirrored: Whether left and right are then swapped.
    """

    quarter_turns: int = 0
    is_mirrored: bool = False


@dataclass(frozen=True, eq=False)
class Image:
    """A decoded image, as a viewer would display it.

    Attributes:
        name: The file's path, or a description of an in-memory source.
        pixels: Values from 0 to 1 in which bone is bright, of shape `(rows, columns)`.
        colourfulness: The fraction of the pixels that are strongly colored.
        age: The patient's age in years, from the DICOM header.
        modality: The DICOM modality.
        orientation: What DICOM's Patient Orientation says must be done to `pixels`, if the tag is usable.
        source_transform: See `transform`.
    """

    name: str
    pixels: NDArray[np.float32]
    colourfulness: float = 0.0
    age: float | None = None
    modality: str | None = None
    orientation: Orientation | None = None
    source_transform: ImageTransform | None = None

    @property
    def transform(self) -> ImageTransform:
        """Maps `pixels` to the full-size source image, and has the source's size and pixel spacing."""
        return self.source_transform or ImageTransform.from_shape(self.pixels.shape)

    def apply_orientation(self) -> Self:
        """Return the image in the standard orientation, with a `transform` that leads back to the source."""
        if self.orientation is None or self.orientation == Orientation():
            return self
        pixels = np.rot90(self.pixels, self.orientation.quarter_turns)
        transform = self.transform.rotate_quarter_turns(self.orientation.quarter_turns)
        if self.orientation.is_mirrored:
            pixels, transform = np.fliplr(pixels), transform.mirror()
        return replace(
            self, pixels=np.ascontiguousarray(pixels), orientation=Orientation(), source_transform=transform
        )

    def to_pillow(self) -> PIL.Image.Image:
        """Return the pixels as an 8-bit grayscale image."""
        return PIL.Image.fromarray((self.pixels * 255).round().astype(np.uint8))


def resolve_frame_index(name: str, frame_count: int, frame: Frame) -> int:
    """Return the index of the requested frame or page of the image `name`.

    Raises:
        RefusedError: If `frame` is None and there are several frames.
        InputError: If `frame` is out of range.
    """
    if frame is None and frame_count > 1:
        raise RefusedError(name, f"holds {frame_count} frames or pages, and only single images are read")
    if frame is None or frame == "middle":
        return max(frame_count - 1, 0) // 2
    if frame not in range(frame_count):
        raise InputError(name, f"has no frame {frame!r}: it holds {frame_count}, counted from 0")
    return int(frame)


def check_image_size(name: str, rows: int, columns: int) -> None:
    """Check the size that the header of the image `name` declares.

    Raises:
        InputError: If the image has no pixels, or more than `MAX_PIXELS`.
    """
    if rows * columns == 0:
        raise InputError(name, f"has no pixels ({columns} x {rows})")
    if rows * columns > MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise InputError(name, f"too large: {columns} x {rows} pixels, and the limit is {limit}")
