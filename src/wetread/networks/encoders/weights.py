"""Find and load pretrained weights, from a file or a Hugging Face repository."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from safetensors.torch import load_file
from torch import Tensor

from wetread.errors import InputError, WetreadError
from wetread.utils.hub import is_repository

Normalization = tuple[tuple[float, ...], tuple[float, ...]]  # the mean and standard deviation per channel

IMAGENET_NORMALIZATION: Normalization = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def find_weights_file(weights: str, filename: str = "model.safetensors") -> Path:
    """Resolve the `weights` setting to a local file, downloading it if needed.

    Args:
        weights: A file, a directory or a Hugging Face repository.
        filename: The file to use from a directory or repository.

    Returns:
        The path of the file.

    Raises:
        InputError: If `weights` does not exist and cannot be downloaded.
    """
    path = Path(weights)
    if path.exists():
        return path / filename if path.is_dir() else path
    if not is_repository(weights):
        raise InputError(weights, "no such file or directory")
    try:
        return Path(hf_hub_download(weights, filename))
    except (OSError, ValueError, EntryNotFoundError) as error:
        cause = f"no such file or directory, and {filename} cannot be downloaded from Hugging Face: {error}"
        raise InputError(weights, cause) from None


def load_state_dict_file(path: Path) -> dict[str, Tensor]:
    """Load a state dict without executing code from the file.

    Args:
        path: A safetensors or PyTorch file.

    Returns:
        The tensors by name.
    """
    return load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)


def load_normalization(weights: str) -> Normalization:
    """Load the input normalization of a Hugging Face model.

    Args:
        weights: A file, a directory or a Hugging Face repository.

    Returns:
        The values in its `preprocessor_config.json`, or ImageNet's if it has none.

    Raises:
        InputError: If `weights` does not exist and cannot be downloaded.
    """
    if Path(weights).is_file():
        return IMAGENET_NORMALIZATION
    path = find_weights_file(weights, "preprocessor_config.json")
    config = json.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    default_mean, default_std = IMAGENET_NORMALIZATION
    return tuple(config.get("image_mean", default_mean)), tuple(config.get("image_std", default_std))


@contextmanager
def translate_load_errors(weights: str, expected: str) -> Iterator[None]:
    """Convert a library's exception inside the block to a one-line error.

    Args:
        weights: The weights being loaded.
        expected: A description of what they should be.

    Raises:
        InputError: If the block fails for any reason but a missing module.
    """
    try:
        yield
    except (WetreadError, ModuleNotFoundError):
        raise
    except Exception as error:  # each library has its own exception types for mismatched files
        raise InputError(weights, f"cannot be loaded as {expected}: {str(error)[:200]}") from None
