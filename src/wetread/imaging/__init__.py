"""Decode image files to grayscale pixels, and group them into studies."""

from wetread.imaging.image import Frame, Image
from wetread.imaging.loader import ImageSource, load_image
from wetread.imaging.studies.grouping import Study, find_studies, key_image
from wetread.imaging.studies.manifest import read_manifest
from wetread.imaging.transforms.affine import ImageTransform, RotatedBox

__all__ = [
    "Frame",
    "Image",
    "ImageSource",
    "ImageTransform",
    "RotatedBox",
    "Study",
    "find_studies",
    "key_image",
    "load_image",
    "read_manifest",
]
