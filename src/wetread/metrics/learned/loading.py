"""Load a pretrained model from a directory or the Hugging Face hub, complete and without running its code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wetread.errors import MissingExtraError, WetreadError
from wetread.utils.hub import is_repository

ModelName = str | os.PathLike[str]

SCORE_EXTRA_MODULES = ("torch", "transformers", "bert_score", "sentencepiece")
CHECKPOINT_SUFFIXES = (".pth", ".pt", ".bin")


class NotComputedError(WetreadError):
    """A metric's model or libraries are unavailable. No other model is substituted."""

    def __init__(self, reason: str) -> None:
        self.reason = " ".join(reason.split())
        super().__init__(self.reason)


@contextmanager
def guard_model_loading(metric: str, model: ModelName) -> Iterator[None]:
    """Silence transformers while a model loads, and convert any failure into a one-line error.

    Args:
        metric: The metric's name, for error messages.
        model: A local path or a hub repository.

    Raises:
        NotComputedError: If the extra is not installed, the path does not exist, or the block fails.
    """
    if not all(map(find_spec, SCORE_EXTRA_MODULES)):
        raise NotComputedError(str(MissingExtraError(metric, "score")))
    path = Path(model)
    is_hub_name = is_repository(model) or model == path.name  # some hub names have no owner
    if not path.exists() and (not is_hub_name or path.suffix in CHECKPOINT_SUFFIXES):
        raise NotComputedError(f"{model}: no such file or directory")
    from transformers.utils import logging

    verbosity, had_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if path.exists():  # a download keeps its progress bar
        logging.disable_progress_bar()
    try:
        yield
    except NotComputedError:
        raise
    except Exception as error:  # the hub client and the weight readers raise errors of every class
        action = "loaded" if path.exists() else "downloaded or loaded"
        raise NotComputedError(
            f"{model}: cannot be {action} for {metric}: {summarize_error(error)}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()


def summarize_error(error: Exception) -> str:
    """Return the first sentence of the message of `error`, or its class name if it has none."""
    first_line = str(error).strip().partition("\n")[0]
    return first_line.partition(". ")[0] or type(error).__name__


def resolve_device(device: str) -> Any:
    """Return the `torch.device` of that name. "auto" is a CUDA GPU if there is one, and otherwise the CPU."""
    import torch

    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(device)


def load_network(
    network_class: Any, model: ModelName, device: str, optional_module: str | None = None, **options: Any
) -> Any:
    """Load a transformers network for inference.

    Args:
        network_class: The class whose `from_pretrained` is called.
        model: A local directory or a hub repository.
        device: "auto" or a PyTorch device name.
        optional_module: The name of a submodule whose weights may be missing.
        **options: Further arguments of `from_pretrained`.

    Returns:
        The network in evaluation mode, on `device`.

    Raises:
        ValueError: If weights are missing, which transformers would initialize at random.
    """
    import torch

    network, loading_info = network_class.from_pretrained(
        model, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **options
    )
    missing_keys = sorted(loading_info["missing_keys"])
    if optional_module:
        missing_keys = [key for key in missing_keys if optional_module not in key]
    if missing_keys:
        raise ValueError(f"it lacks {len(missing_keys)} of the weights, such as {missing_keys[0]}")
    return network.to(resolve_device(device)).eval()


def load_tokenizer(tokenizer_class: Any, model: ModelName, max_length: int) -> Any:
    """Load a transformers tokenizer.

    Args:
        tokenizer_class: The class whose `from_pretrained` is called.
        model: A local directory or a hub repository.
        max_length: The upper bound of the tokenizer's `model_max_length`.

    Returns:
        The tokenizer.

    Raises:
        ValueError: If it has no padding token, or no vocabulary, which transformers would accept.
    """
    tokenizer = tokenizer_class.from_pretrained(model, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError("it has no tokenizer files")
    if tokenizer.pad_token is None:
        raise ValueError("its tokenizer has no padding token")
    tokenizer.model_max_length = min(tokenizer.model_max_length, max_length)
    return tokenizer
