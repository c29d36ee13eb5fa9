"""The frozen trunk's tokens for the training images, cached on disk or computed for each batch."""

import hashlib
import time
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from wetread.inference.backends.onnx_runtime import Graph, open_graph
from wetread.training.data.augmentation import IDENTITY_TRANSFORM, augment_batch, sample_transforms
from wetread.training.data.shared_arrays import open_shared_array, write_shared_array
from wetread.training.engine.distributed import all_gather_object, map_across_ranks
from wetread.training.engine.run import TrainingRun
from wetread.training.onnx_export import export_graph
from wetread.utils.parallel import map_in_threads

_MIN_IMAGES_FOR_EXPORT = 100  # PyTorch encodes fewer images in less time than an ONNX export takes
_CACHE_BATCH_SIZE = 64
_TRUNK_BATCH_SIZE = 16
_MAP_BATCH_SIZE = 32


class FeatureCache:
    """The trunk's output for a set of images and their augmented copies. Copy 0 is the original.

    With `encoder.cache`, each copy is encoded once. Otherwise every augmented draw is a new one. If the whole
    encoder is trained, the trunk is the identity and the "tokens" are pixels.

    Args:
        run: The training run.
        trunk: The frozen part of the encoder.
        pixels: The preprocessed images [images, size, size].
        copy_count: The number of augmented copies.
    """

    def __init__(
        self, run: TrainingRun, trunk: nn.Module, pixels: NDArray[np.uint8], copy_count: int = 0
    ) -> None:
        self._run = run
        self._trunk = trunk.to(run.device).eval()
        self._pixels = pixels
        self._copy_count = copy_count
        self._transforms: list[Tensor] = []
        self._tokens: list[Tensor] = []
        if run.recipe.encoder.cache and not isinstance(trunk, nn.Identity):
            key = self._compute_cache_key()
            for copy in range(copy_count + 1):
                self._transforms.append(self._sample_copy_transforms(copy))
                self._tokens.append(self._load_or_encode_copy(key, copy))

    def __len__(self) -> int:
        return len(self._pixels)

    def load_tokens(self, indices: Tensor, augment: bool = False) -> Tensor:
        """Load the trunk's output for some images.

        Args:
            indices: The images.
            augment: Whether to draw a random copy of each image instead of its original.

        Returns:
            The tokens, in float on the run's device.
        """
        return self.load_tokens_with_transforms(indices, augment)[0]

    def load_tokens_with_transforms(self, indices: Tensor, augment: bool = False) -> tuple[Tensor, Tensor]:
        """Load the trunk's output for some images, with the geometry of the copies that were drawn.

        Args:
            indices: The images.
            augment: Whether to draw a random copy of each image instead of its original.

        Returns:
            The tokens, in float on the run's device, and the affine matrices [batch, 3, 3] on the CPU.
        """
        copies = torch.randint(self._copy_count + 1, indices.shape) if augment else torch.zeros_like(indices)
        if self._tokens:
            pairs = list(zip(copies.tolist(), indices.tolist(), strict=True))
            tokens = torch.stack([self._tokens[copy][index] for copy, index in pairs])
            transforms = torch.stack([self._transforms[copy][index] for copy, index in pairs])
            return self._run.to_device(tokens).float(), transforms
        pixels = self._load_pixels(indices).float()
        transforms = IDENTITY_TRANSFORM.expand(len(indices), 3, 3)
        if copies.any():
            is_augmented = copies.view(-1, 1, 1) > 0
            transforms = torch.where(is_augmented, sample_transforms(len(indices)), transforms)
            augmented = augment_batch(pixels, self._run.to_device(transforms))
            pixels = torch.where(self._run.to_device(is_augmented), augmented, pixels)
        return self._run_trunk(pixels), transforms

    @torch.no_grad()
    def map_tokens(self, function: Callable[[Tensor], Tensor], indices: Tensor | None = None) -> Tensor:
        """Apply a function to the tokens of original images.

        This is a collective operation: all processes must call it together, and never from a task's methods.

        Args:
            function: Maps a batch of tokens to one result per image.
            indices: The images, or None for all.

        Returns:
            The concatenated results, in float on the CPU.
        """
        if indices is None:
            indices = torch.arange(len(self))
        results = map_across_ranks(
            lambda batches: (function(self.load_tokens(batch)).float().cpu() for batch in batches),
            indices.split(_MAP_BATCH_SIZE),
            chunk_size=4,
        )
        return torch.cat(list(results))

    def _load_pixels(self, indices: Tensor) -> Tensor:
        return self._run.to_device(torch.from_numpy(self._pixels[indices.numpy()]))

    @torch.no_grad()
    def _run_trunk(self, pixels: Tensor) -> Tensor:
        with self._run.accelerator.autocast():
            tokens: Tensor = self._trunk(pixels.float())
        return tokens.float()

    def _compute_cache_key(self) -> str:
        """Hash everything that the tokens depend on, so that different runs can share them."""
        recipe = self._run.recipe
        structure = recipe.encoder.model_dump_json(include={"kind", "architecture", "heads", "joined"})
        digest = hashlib.sha256(f"{recipe.seed} {self._pixels.shape} {structure}".encode())
        digest.update(np.ascontiguousarray(self._pixels).data)
        for name, tensor in self._trunk.state_dict().items():
            digest.update(name.encode())
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def _sample_copy_transforms(self, copy: int) -> Tensor:
        if copy == 0:
            return IDENTITY_TRANSFORM.expand(len(self), 3, 3)
        self._run.set_seed(f"transforms {copy}")
        return sample_transforms(len(self))

    def _load_or_encode_copy(self, key: str, copy: int) -> Tensor:
        """Return one copy's tokens [images, tokens, width], memory-mapped in float16."""
        run = self._run
        path = (run.cache_directory or run.shared_directory) / f"tokens-{key}-{copy}.npy"
        if not all(all_gather_object(path.exists())):
            start_time = time.monotonic()
            stage = f"features, copy {copy + 1}" if self._copy_count else "features"
            token_shape = self._run_trunk(self._load_pixels(torch.arange(1))).shape[1:]
            write_shared_array(
                run, path, self._encode_copy(copy, stage), np.float16, (len(self), *token_shape)
            )
            run.progress.log(f"{stage}: {time.monotonic() - start_time:.0f} s")
        run.set_seed(f"after tokens {copy}")  # identical in all processes
        return torch.from_numpy(open_shared_array(path))

    def _encode_copy(self, copy: int, stage: str) -> Iterator[NDArray[np.float16]]:
        batches = torch.arange(len(self)).split(_CACHE_BATCH_SIZE)
        results = map_across_ranks(
            lambda shard: (self._encode_batch(batch, copy) for batch in shard), batches
        )
        with self._run.progress.track_task(stage, len(batches)) as advance:
            for tokens in results:
                yield tokens
                advance()

    def _encode_batch(self, indices: Tensor, copy: int) -> NDArray[np.float16]:
        """On a CPU, use the exported int8 graph with one image per call, exactly as inference does."""
        self._run.set_seed(f"tokens {copy} {indices[0]}")
        pixels = self._load_pixels(indices)
        if copy > 0:
            transforms = self._run.to_device(self._transforms[copy][indices])
            pixels = augment_batch(pixels, transforms).round().byte()
        if self._run.device.type != "cpu" or len(self) < _MIN_IMAGES_FOR_EXPORT:
            parts = [self._run_trunk(part).half() for part in pixels.split(_TRUNK_BATCH_SIZE)]
            return torch.cat(parts).cpu().numpy()
        graph = self._exported_trunk
        tokens = map_in_threads(lambda image: graph.run(None, {"pixels": image[None]})[0], pixels.numpy())
        return np.concatenate(list(tokens), dtype=np.float16)

    @cached_property
    def _exported_trunk(self) -> Graph:
        path = self._run.directory / "trunk.onnx"
        export_graph(path, self._trunk, {"pixels": self._load_pixels(torch.arange(1))}, ["tokens"])
        graph: Graph = open_graph(path)
        return graph
