"""Full-size DICOM to model input, beside pydicom's decoding and LUT functions with a Pillow resize."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_voi_lut, get_decoder

from benchmarks.speed.measure import Comparison, Context, Duration
from benchmarks.speed.radiographs import TRANSFER_SYNTAXES, write_radiographs
from wetread.imaging import load_image
from wetread.imaging.transforms.preprocess import preprocess_image
from wetread.utils.parallel import get_cpu_count

FILE_COUNT = 4
PASS_COUNT = 3
INPUT_SIZE = 224

Loader = Callable[[Path], object]


def compare(context: Context) -> Iterator[Comparison]:
    """Compare each transfer syntax, with one process a core, since pydicom's JPEG 2000 holds the GIL."""
    examples = context.read_test_examples("nih", FILE_COUNT)
    with ProcessPoolExecutor(get_cpu_count(), multiprocessing.get_context("spawn"), _register_plugin) as pool:
        for name, transfer_syntax in TRANSFER_SYNTAXES.items():
            paths = write_radiographs(examples, transfer_syntax, context.temporary_directory / name)
            _measure_loader(pool, _warm_up, paths[:1] * get_cpu_count())
            paths *= context.scale_count(PASS_COUNT)
            yield Comparison(
                f"Full-size DICOM to model input, {name}",
                _measure_loader(pool, load_with_wetread, paths),
                "pydicom",
                _measure_loader(pool, load_with_pydicom, paths),
            )


def load_with_wetread(path: Path) -> NDArray[np.uint8]:
    """Return the model input of a DICOM file."""
    return preprocess_image(load_image(path).pixels, INPUT_SIZE)


def load_with_pydicom(path: Path) -> NDArray[np.float32]:
    """Return the windowed and resized pixels of a DICOM file."""
    dataset = pydicom.dcmread(path)
    pixels = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
    return np.asarray(PIL.Image.fromarray(pixels.astype(np.float32)).resize((INPUT_SIZE, INPUT_SIZE)))


def _warm_up(path: Path) -> None:
    assert load_with_wetread(path).shape == load_with_pydicom(path).shape


def _measure_loader(pool: ProcessPoolExecutor, load: Loader, paths: Sequence[Path]) -> Duration:
    start = time.perf_counter()
    cpu_seconds = sum(pool.map(partial(_measure_cpu_seconds, load), paths))
    return Duration(time.perf_counter() - start, cpu_seconds) / len(paths)


def _measure_cpu_seconds(load: Loader, path: Path) -> float:
    start = time.process_time()
    load(path)
    return time.process_time() - start


def _register_plugin() -> None:
    """Make this module a pydicom plugin, since pydicom has no decoder of its own for lossless JPEG."""
    get_decoder(uid.JPEGLosslessSV1).add_plugin("imagecodecs", (__name__, "decode_frame"))


def is_available(transfer_syntax: str) -> bool:
    """Tell pydicom that the plugin can be used."""
    return True


def decode_frame(data: bytes, runner: object) -> bytes:
    """Decode one lossless JPEG frame for pydicom."""
    return imagecodecs.jpeg8_decode(data).tobytes()
