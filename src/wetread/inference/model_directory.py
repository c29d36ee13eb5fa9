"""The model directory: its files, its versioned config, and how a model is found by name."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from wetread.errors import InputError, require_extra
from wetread.recipes.recipe import Recipe
from wetread.recipes.settings import ConfigSection
from wetread.utils.hub import is_repository

# Format 2 added heat maps and crops. Format 3 added rule-out and urgency thresholds, labels beyond the
# 14 observations, and locations. Each format only adds keys and graph outputs to the one before.
FORMAT_VERSION = 3

SHIPPED_MODELS_DIRECTORY = Path(__file__).parent.parent / "models"
CHEST_MODEL_DIRECTORY = SHIPPED_MODELS_DIRECTORY / "chest"
VIEW_GATE_DIRECTORY = SHIPPED_MODELS_DIRECTORY / "gate"

CONFIG_FILE = "config.json"
ENCODER_FILE = "encoder.onnx"  # pixels to logits, maps, masks and image features
CLASSIFIER_FILE = "classifier.onnx"  # pixels to logits, where an external classifier gives the findings
CONTEXT_FILE = "context.onnx"  # image features and states to the decoder's memory
DECODER_FILE = "decoder.onnx"  # one step of the decoder
EMBEDDINGS_FILE = "embeddings.npy"  # a retrieval model's training images
CASES_FILE = "cases.jsonl"  # the tags and reports of those images' studies

MODEL_FILES = (
    CONFIG_FILE,
    ENCODER_FILE,
    CLASSIFIER_FILE,
    CONTEXT_FILE,
    DECODER_FILE,
    EMBEDDINGS_FILE,
    CASES_FILE,
    "seen.json",
)

_WRONG_TASK_MESSAGES = {
    "report": "is a chest model, which writes reports; use it with wetread report",
    "figure": "is a figure model, which gives concepts and captions; use it with wetread caption",
}


class BaseModelConfig(ConfigSection):
    """The keys that every config.json has."""

    task: ClassVar[str] = "gate"

    format_version: int = FORMAT_VERSION
    recipe: Recipe

    @property
    def graphs(self) -> tuple[str, ...]:
        """The files that hold the model's own networks."""
        return (ENCODER_FILE,)

    def migrate(self) -> Self:
        """Return the config with the values that its stored format lacks."""
        return self


Config = TypeVar("Config", bound=BaseModelConfig)


def find_model(name: str | Path) -> Path:
    """Return the directory of a model, downloading it if necessary.

    Args:
        name: A directory, the name of a shipped model, or a Hugging Face repository.

    Raises:
        InputError: `name` is none of these, or the download failed.
        MissingExtraError: `name` is a repository, and the `hub` extra is not installed.
    """
    shipped = {
        path.name: path for path in SHIPPED_MODELS_DIRECTORY.iterdir() if (path / ENCODER_FILE).exists()
    }
    path = Path(name)
    if isinstance(name, str) and name in shipped and not (path / ENCODER_FILE).exists():
        return shipped[name]
    if path.is_dir():
        return path
    cause = f"not a model directory or a shipped model ({', '.join(sorted(shipped))})"
    if not is_repository(name):
        raise InputError(name, cause)
    with require_extra(f"{name} is {cause}, and a Hugging Face repository", "hub"):
        from huggingface_hub import snapshot_download
    try:
        return Path(snapshot_download(str(name), allow_patterns=list(MODEL_FILES)))
    except (OSError, ValueError) as error:
        raise InputError(name, f"{cause}, and it cannot be downloaded: {error}") from None


def check_files(directory: Path) -> None:
    """Check that each model file in `directory` is a regular file inside it, or in the Hugging Face cache.

    Raises:
        InputError: A file is a link to another directory, or is not a regular file.
    """
    if directory.parent == SHIPPED_MODELS_DIRECTORY:
        return
    resolved_directory = directory.resolve()
    for name in MODEL_FILES:
        path = directory / name
        target = Path(os.path.realpath(path))
        is_in_hub_cache = resolved_directory.parent.name == "snapshots" and "blobs" in target.parts[-3:-1]
        if not (target.is_relative_to(resolved_directory) or is_in_hub_cache):
            raise InputError(
                path, "is a link that leads out of the model directory; replace it with the file"
            )
        if path.exists() and not path.is_file():
            raise InputError(path, "not a regular file")


def read_task(directory: Path) -> str | None:
    """Return the `recipe.task` of the model in `directory`, or None if its config has none."""
    return _get_task(_read_config_json(directory))


def read_config(directory: Path, config_type: type[Config]) -> Config:
    """Read, validate and migrate a model's config.

    Args:
        directory: The model directory.
        config_type: The config class of the expected task.

    Returns:
        The config.

    Raises:
        InputError: The config is unreadable, invalid, of a newer format, or for another task.
    """
    path, stored = directory / CONFIG_FILE, _read_config_json(directory)
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            path, f"has format {version}, and this wetread reads {FORMAT_VERSION}; upgrade wetread"
        )
    task = _get_task(stored)
    if task in _WRONG_TASK_MESSAGES and task != config_type.task:
        is_shipped = directory.parent == SHIPPED_MODELS_DIRECTORY
        raise InputError(directory.name if is_shipped else directory, _WRONG_TASK_MESSAGES[task])
    try:
        return config_type.model_validate(stored).migrate()
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        if first["type"] == "extra_forbidden":
            cause += "; a newer wetread may have written it"
        raise InputError(path, f"not the config of a wetread {config_type.task} model: {cause}") from None


def write_config(directory: Path, config: BaseModelConfig) -> None:
    """Write `config` to the config.json of `directory`."""
    (directory / CONFIG_FILE).write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")


def compute_model_version(directory: Path, *settings: object) -> str:
    """Hash a model's weights and settings.

    Args:
        directory: The model directory. Its config and model card are not hashed.
        *settings: Config values. They are hashed as JSON, so the names of their classes do not matter.

    Returns:
        12 hexadecimal digits.
    """
    digest = hashlib.sha256(json.dumps(to_jsonable_python(settings), sort_keys=True).encode())
    for path in sorted(directory.iterdir()):
        if path.name not in (CONFIG_FILE, "README.md"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _read_config_json(directory: Path) -> Any:
    check_files(directory)
    try:
        return json.loads((directory / CONFIG_FILE).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(directory, f"not a wetread model: {CONFIG_FILE} cannot be read: {error}") from None


def _get_task(stored: object) -> str | None:
    match stored:
        case {"recipe": {"task": str(task)}}:
            return task
    return None
