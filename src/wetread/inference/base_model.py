"""The base class of the chest and figure models."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from wetread.errors import InputError, WetreadError
from wetread.formats.tabular.frames import ReadingStream, ReadingT
from wetread.imaging import Image, ImageSource, Study, load_image
from wetread.imaging.loader import get_source_name
from wetread.inference.backends.devices import BackendConfig, EngineName, is_cuda_available
from wetread.inference.backends.onnx_runtime import Graph
from wetread.inference.backends.selection import open_graphs, select_backend
from wetread.inference.inputs import Inputs, iterate_images
from wetread.inference.model_directory import ENCODER_FILE, BaseModelConfig
from wetread.inference.pipeline import Encoded, Item, Outputs, Pipeline, PreprocessedStudy, skip_encoder
from wetread.records.base import Diagnostic, ModelIdentity
from wetread.records.embeddings import Embedding

Options = TypeVar("Options")

NON_FINITE_OUTPUT_MESSAGE = "the model gave values that are not finite; its weights may be damaged"

# With device="auto", a shorter run stays on the CPU: importing PyTorch and starting CUDA take seconds.
MIN_STUDIES_FOR_GPU = 256


class ImageModel(ABC, Generic[ReadingT, Encoded, Options]):
    """A loaded model. It is safe to share between threads.

    A subclass implements `_preprocess`, which decodes a study and names the function that postprocesses
    the encoder's outputs, and `_generate`, which writes the text for a batch of the results.

    Attributes:
        folder: The model directory.
        config: The contents of its config.json.
        identity: The name and version that readings carry.
        engine: The backend. With `device="auto"` it is the CPU's, and long runs use the GPU.
    """

    config: BaseModelConfig
    identity: ModelIdentity

    def __init__(self, folder: Path, engine: EngineName | BackendConfig | None, device: str) -> None:
        self.folder = folder
        self._prefers_gpu = device == "auto" and engine is None
        self._open_backend(select_backend(engine, "cpu" if self._prefers_gpu else device))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.identity.name} {self.identity.version} on {self.engine.device}>"

    def embed(self, images: Inputs) -> NDArray[np.float32]:
        """Compute one feature vector for each image.

        Args:
            images: An image, a directory, a batch, or an iterable of paths, PIL images, arrays or tensors.

        Returns:
            An array [images, width], in the order of `images`. An unreadable image gives a warning and a
            row of NaN.

        Raises:
            WetreadError: No image is readable, or the model has no feature output.
        """
        embeddings = list(self.iterate_embeddings(images))
        errors = [str(embedding.error) for embedding in embeddings if embedding.error]
        example = next((each.vector for each in embeddings if each.vector is not None), None)
        if example is None:
            raise WetreadError(errors[0] if errors else "there is no image to embed")
        for error in errors:
            warnings.warn(f"{error}; its embedding is NaN", stacklevel=2)
        missing = np.full_like(example, np.nan)
        return np.stack([missing if each.vector is None else each.vector for each in embeddings])

    def iterate_embeddings(self, images: Inputs) -> Iterator[Embedding]:
        """Like `embed`, but yield each image's name with its vector or its error, as a stream."""
        model, sources = self._select_model(iterate_images(images))
        return model._pipeline.stream(sources, model._preprocess_for_embedding, list)

    @abstractmethod
    def _load_writer(self, graphs: Mapping[str, Graph]) -> None:
        """Build the text generator on a backend's graphs."""

    @abstractmethod
    def _preprocess(self, study: Study, options: Options) -> PreprocessedStudy[Encoded]:
        """Decode and check a study. A bad input becomes a failed reading, not an exception."""

    @abstractmethod
    def _preprocess_image(self, image: Image) -> NDArray[np.uint8]:
        """Return the encoder's input for any image, without refusing it."""

    @abstractmethod
    def _generate(self, batch: Sequence[Encoded], options: Options) -> list[ReadingT]:
        """Complete the readings of a batch of encoded studies."""

    def _read_one(self, study: Study, options: Options) -> ReadingT:
        (reading,) = self._generate(self._pipeline.encode([self._preprocess(study, options)]), options)
        source_by_name = {get_source_name(source): source for source in study.images}
        return replace(reading, sources=tuple(source_by_name[name] for name in reading.images))

    def _read_stream(self, studies: Iterable[Study], options: Options) -> ReadingStream[ReadingT]:
        model, studies = self._select_model(studies)
        preprocess = partial(model._preprocess, options=options)
        return ReadingStream(
            model._pipeline.stream(studies, preprocess, partial(model._generate, options=options))
        )

    def _open_backend(self, backend: BackendConfig) -> None:
        self.engine = backend
        graphs = open_graphs(self.folder, self.config, backend)
        self._pipeline = Pipeline(graphs[ENCODER_FILE], backend)
        self._load_writer(graphs)

    def _select_model(self, items: Iterable[Item]) -> tuple[Self, Iterable[Item]]:
        """Return this model or its copy on the GPU, whichever suits the number of `items`, and the items."""
        if not (self._prefers_gpu and is_cuda_available()):
            return self, items
        iterator = iter(items)
        first_items = list(islice(iterator, MIN_STUDIES_FOR_GPU))
        model = self._gpu_model if len(first_items) == MIN_STUDIES_FOR_GPU else self
        return model, chain(first_items, iterator)

    @cached_property
    def _gpu_model(self) -> Self:
        backend = select_backend(None, "auto")
        if backend == self.engine:
            return self
        model = copy.copy(self)
        model._open_backend(backend)
        return model

    def _preprocess_for_embedding(self, source: ImageSource) -> PreprocessedStudy[Embedding]:
        name = get_source_name(source)
        try:
            pixels = self._preprocess_image(load_image(source, "middle"))
        except Exception as error:  # one image must not end the run
            return skip_encoder(Embedding(name, error=diagnose_error(name, error)))
        return PreprocessedStudy([pixels], partial(self._pool_features, name))

    def _pool_features(self, name: str, outputs: list[Outputs]) -> Embedding:
        features = get_features(outputs[0])
        if features is None:
            raise InputError(self.folder, "has no feature output, so it cannot embed images")
        return Embedding(name, features.reshape(-1, features.shape[-1]).mean(axis=0))


def get_features(outputs: Outputs) -> NDArray[np.float32] | None:
    """Return an image's `features` or `embedding` output, whichever the encoder has."""
    return outputs.get("features", outputs.get("embedding"))


def are_finite(outputs: Iterable[Outputs]) -> bool:
    """Return whether every value of every image's outputs is finite."""
    return all(np.isfinite(output).all() for image_outputs in outputs for output in image_outputs.values())


def diagnose_error(source: str, error: Exception) -> Diagnostic:
    """Return the source and cause of `error`. An error other than `InputError` is attributed to `source`."""
    if isinstance(error, InputError):
        return Diagnostic(error.source, error.cause)
    return Diagnostic(source, f"could not be read ({' '.join(repr(error).split())[:160]})")
