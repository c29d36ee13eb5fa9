"""Create full-size DICOM files from small images."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate

from benchmarks.speed.measure import EXAMPLE_PATH
from wetread.datasets import Example
from wetread.imaging import load_image
from wetread.utils.parallel import map_in_threads

ROW_COUNT, COLUMN_COUNT, BIT_DEPTH = 3000, 2500, 12
NOISE_LEVEL = 8  # in gray levels; without detector noise, the files would be too small and too fast to decode
TRANSFER_SYNTAXES = {
    "uncompressed": uid.ExplicitVRLittleEndian,
    "JPEG lossless": uid.JPEGLosslessSV1,
    "JPEG 2000": uid.JPEG2000Lossless,
}
ENCODERS = {
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1),
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True),
}


def write_radiographs(examples: Sequence[Example], transfer_syntax: uid.UID, directory: Path) -> list[Path]:
    """Write each example's first image as a study of its own, and return the paths."""

    def write_radiograph(index: int) -> Path:
        image = PIL.Image.fromarray(load_image(examples[index].images[0].path).pixels)
        pixels = np.asarray(image.resize((COLUMN_COUNT, ROW_COUNT))) * 2**BIT_DEPTH
        noise = NOISE_LEVEL * np.random.default_rng(index).standard_normal(pixels.shape, np.float32)
        values = (pixels + noise).clip(0, 2**BIT_DEPTH - 1).astype(np.uint16)
        dataset = pydicom.dcmread(EXAMPLE_PATH)
        dataset.StudyInstanceUID = uid.generate_uid()
        dataset.WindowCenter, dataset.WindowWidth = 2 ** (BIT_DEPTH - 1), 2**BIT_DEPTH
        dataset.set_pixel_data(values, "MONOCHROME2", BIT_DEPTH)
        if transfer_syntax in ENCODERS:
            dataset.PixelData = encapsulate([ENCODERS[transfer_syntax](values, bitspersample=BIT_DEPTH)])
            dataset["PixelData"].VR = "OB"
            dataset.file_meta.TransferSyntaxUID = transfer_syntax
        path = directory / f"{index}.dcm"
        dataset.save_as(path)
        return path

    directory.mkdir()
    return list(map_in_threads(write_radiograph, range(len(examples))))
