"""Read studies on a cluster. All images of a study go to one worker."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import ray

from wetread.cluster.executor import find_cuda_nodes, map_on_cluster
from wetread.cluster.object_storage import download_file
from wetread.cluster.temporary_directory import create_temporary_directory
from wetread.errors import InputError, WetreadError
from wetread.imaging import Study
from wetread.imaging.loader import get_source_name
from wetread.imaging.studies.grouping import is_remote_path
from wetread.inference.figures.model import FigureModel
from wetread.inference.loader import load
from wetread.inference.model_directory import MODEL_FILES, find_model
from wetread.records import Diagnostic, ModelIdentity, Reading, Status
from wetread.records.base import BaseReading
from wetread.records.figures import FigureReading
from wetread.utils.parallel import map_in_threads

_MAX_CPU_CHUNK_SIZE = 64
_MAX_GPU_CHUNK_SIZE = 1024
_WORDING_FILE = "wording.toml"
_MAX_FILE_NAME_LENGTH = 60

Postprocessor = Callable[[Iterator[Any]], Iterator[Any]]


@dataclass(frozen=True)
class _WorkerConfig:
    model_files: Any  # a Ray object reference, so that each machine receives the files once
    device: str
    working_directory: Path  # the driver's, against which relative paths are resolved
    options: Mapping[str, Any]
    postprocess: Postprocessor


@dataclass(frozen=True)
class _LocalStudy:
    """A study whose images are at paths that the worker can open."""

    study: Study
    download_directory: Path
    source_names: Mapping[str, str]  # the name that the user gave, by local path
    download_errors: Sequence[Diagnostic]


def read_studies(
    studies: Iterable[Study],
    model: str | Path = "chest",
    *,
    device: str = "auto",
    wording: str | Path | None = None,
    postprocess: Postprocessor = iter,
    **options: Any,
) -> Iterator[Any]:
    """Read studies on the cluster, with the same results and order as the model's own `read_studies`.

    Args:
        studies: The studies. An image may be a URL such as s3://bucket/key.
        model: A shipped model's name, a model directory or a Hugging Face repository. It is sent to the
            workers.
        device: "cpu", "cuda", or "auto" for the cluster's CUDA devices if it has any.
        wording: A TOML file that overrides the wording of chest drafts. It is sent to the workers.
        postprocess: Transforms each worker's stream of readings, while their images are still local.
        **options: Keyword arguments for the model's `read_studies`.

    Returns:
        One `Reading` or `FigureReading` per study.

    Raises:
        WetreadError: An argument is invalid, or `device` is "cuda" and no node can use CUDA.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise WetreadError(f'on a cluster, device must be auto, cpu or cuda; got "{device}"')
    model_directory = find_model(model)
    local_model = load(model_directory, device="cpu", wording=wording)
    local_model.read_studies((), **options)  # validates the options once, instead of on every worker
    cuda_nodes = {} if device == "cpu" else find_cuda_nodes()
    if device == "cuda" and not cuda_nodes:
        raise WetreadError(
            'no node of the Ray cluster has a CUDA device and the "train" extra; use --device cpu'
        )
    paths = (model_directory / name for name in MODEL_FILES)
    contents = {path.name: path.read_bytes() for path in paths if path.exists()}
    if wording is not None:
        contents[_WORDING_FILE] = Path(wording).read_bytes()
    model_files = ray.put(contents)
    config = _WorkerConfig(model_files, "cuda" if cuda_nodes else "cpu", Path.cwd(), options, postprocess)
    reading_type = FigureReading if isinstance(local_model, FigureModel) else Reading
    return map_on_cluster(
        partial(_read_chunk, config),
        list(studies),
        _MAX_GPU_CHUNK_SIZE if cuda_nodes else _MAX_CPU_CHUNK_SIZE,
        partial(_make_crash_reading, reading_type, local_model.identity),
        cuda_nodes,
    )


def _make_crash_reading(reading_type: type[BaseReading], model: ModelIdentity, study: Study) -> BaseReading:
    images = tuple(map(get_source_name, study.images))
    error = Diagnostic(study.id, "each worker that tried to read it crashed or ran out of memory")
    return reading_type(id=study.id, images=images, status=Status.ERROR, model=model).mark_failed(
        Status.ERROR, [error]
    )


@cache
def _load_model(model_files: Any, device: str) -> Any:
    with TemporaryDirectory() as directory:
        for name, content in ray.get(model_files).items():
            Path(directory, name).write_bytes(content)
        wording = Path(directory, _WORDING_FILE)
        return load(Path(directory), device=device, wording=wording if wording.exists() else None)


def _read_chunk(config: _WorkerConfig, studies: Sequence[Study]) -> list[Any]:
    pending: deque[_LocalStudy] = deque()

    def localize_studies(directory: Path) -> Iterator[Study]:
        for local in map_in_threads(partial(_localize_study, config.working_directory, directory), studies):
            pending.append(local)
            yield local.study

    model = _load_model(config.model_files, config.device)
    readings = []
    with create_temporary_directory() as directory:
        for reading in config.postprocess(model.read_studies(localize_studies(directory), **config.options)):
            local = pending.popleft()
            readings.append(_restore_source_names(reading, local))
            shutil.rmtree(local.download_directory)
    return readings


def _localize_study(working_directory: Path, temporary_directory: Path, study: Study) -> _LocalStudy:
    download_directory = Path(mkdtemp(dir=temporary_directory))
    images, source_names, download_errors = list(study.images), {}, []
    for index, image in enumerate(study.images):
        if not isinstance(image, str | os.PathLike):
            continue
        name = os.fspath(image)
        path = working_directory / name
        if is_remote_path(name):
            path = download_directory / str(index) / path.name[-_MAX_FILE_NAME_LENGTH:]
            path.parent.mkdir()
            try:
                download_file(name, path)
            except InputError as error:
                path.unlink(missing_ok=True)
                download_errors.append(Diagnostic(error.source, error.cause))
        images[index] = str(path)
        source_names[str(path)] = name
    return _LocalStudy(
        replace(study, images=tuple(images)), download_directory, source_names, download_errors
    )


def _restore_source_names(reading: BaseReading, local: _LocalStudy) -> BaseReading:
    """Replace each local path in `reading` with the name that the user gave, and name failed downloads."""
    reading = reading.rename_images(local.source_names)
    if local.download_errors and reading.status is Status.ERROR:
        return reading.mark_failed(Status.ERROR, local.download_errors)
    return reading
