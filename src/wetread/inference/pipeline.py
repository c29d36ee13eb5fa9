"""Stream studies through a model: preprocess the images, run the encoder, and generate the results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from wetread.inference.backends.devices import BackendConfig
from wetread.inference.backends.onnx_runtime import Graph
from wetread.utils.parallel import map_in_batches, map_in_threads

Item = TypeVar("Item")
Encoded = TypeVar("Encoded")
Result = TypeVar("Result")
Outputs = dict[str, NDArray[np.float32]]  # the encoder's outputs for one image, by name


@dataclass(frozen=True)
class PreprocessedStudy(Generic[Encoded]):
    """A study's encoder inputs, and the function that interprets the encoder's outputs for them."""

    images: Sequence[NDArray[np.uint8]]
    postprocess: Callable[[list[Outputs]], Encoded]


def skip_encoder(result: Encoded) -> PreprocessedStudy[Encoded]:
    """Return a study that has no image to encode, and whose postprocessing gives `result`."""
    return PreprocessedStudy((), lambda _: result)


@dataclass(frozen=True)
class Pipeline:
    """Runs an encoder over studies, with the batching that suits its backend."""

    encoder: Graph
    backend: BackendConfig

    def encode(self, studies: Sequence[PreprocessedStudy[Encoded]]) -> list[Encoded]:
        """Run the encoder on the images of `studies`, and return each study's postprocessed outputs."""
        outputs = self._run_encoder([image for study in studies for image in study.images])
        return [study.postprocess(list(islice(outputs, len(study.images)))) for study in studies]

    def stream(
        self,
        items: Iterable[Item],
        preprocess: Callable[[Item], PreprocessedStudy[Encoded]],
        generate: Callable[[list[Encoded]], list[Result]],
    ) -> Iterator[Result]:
        """Process items on all cores, holding only a few batches at a time.

        Args:
            items: The inputs.
            preprocess: Decodes one input.
            generate: Turns a batch of postprocessed outputs into results.

        Returns:
            One result for each item, in order.
        """
        batch_size = self.backend.batch_size
        if self.backend.name == "onnx":  # each call uses one core, so every stage runs in threads
            encoded = map_in_batches(lambda item: self.encode([preprocess(item)])[0], items, batch_size)
            results = map_in_threads(generate, encoded)
        else:  # the cores decode the next batch while the device runs this one
            batches = map_in_batches(preprocess, items, batch_size)
            results = (generate(self.encode(batch)) for batch in batches)
        return (result for batch in results for result in batch)

    def _run_encoder(self, images: Sequence[NDArray[np.uint8]]) -> Iterator[Outputs]:
        # ONNX Runtime's int8 layers take their scale from the whole input, so they get one image a call.
        batch_size = 1 if self.backend.name == "onnx" else self.backend.batch_size
        for start in range(0, len(images), batch_size):
            batch = list(images[start : start + batch_size])
            # A GPU selects kernels by shape, and they round differently, so the shape is kept constant.
            padding = batch[:1] * (batch_size - len(batch)) if self.backend.mixed_precision else []
            outputs = self.encoder.run_named({"pixels": np.stack(batch + padding)})
            for index in range(len(batch)):
                yield {name: output[index] for name, output in outputs.items()}
