"""One training run, from a recipe and data to a model directory."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from accelerate import Accelerator

from wetread.datasets.labels import check_labels_present
from wetread.datasets.preparation import prepare_datasets
from wetread.datasets.training_manifest import write_training_manifest
from wetread.errors import InputError, WetreadError
from wetread.networks.encoders import resolve_encoder_settings
from wetread.recipes.recipe import load_recipe
from wetread.training.chest.model import train_chest_model
from wetread.training.engine.distributed import (
    all_gather_object,
    get_rank,
    get_world_size,
    wait_for_all_ranks,
)
from wetread.training.engine.hardware import create_accelerator
from wetread.training.engine.run import TrainingRun
from wetread.training.figures.model import train_figure_model
from wetread.training.fingerprint import compute_run_fingerprint
from wetread.training.pretrained_model import PretrainedModel
from wetread.training.view_gate.model import train_gate
from wetread.utils.atomic_write import check_empty_directory, write_directory_atomically
from wetread.utils.progress import ProgressReporter

_CHECKPOINTS_SUFFIX = ".checkpoints"
_TRAINERS = {"report": train_chest_model, "figure": train_figure_model, "gate": train_gate}


def train(
    recipe: str | Path,
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    overrides: Sequence[str] = (),
    *,
    labels: str | Sequence[str] = (),
    checkpoints: str | Path | None = None,
    cache: str | Path | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> Path:
    """Train a model. After an interruption, the same call resumes from the last checkpoint.

    Under torchrun or accelerate launch, every process makes this call and rank 0 writes the model.

    Args:
        recipe: The name of a built-in recipe, or the path of a TOML file.
        data: One or more directories of public data sets, or tables.
        out: The model directory to write. It must be new or empty.
        overrides: Settings that replace the recipe's, such as "epochs=5".
        labels: Binary columns of the data to learn besides the built-in findings, as a list or as "A,B".
        checkpoints: Where to keep checkpoints until the run succeeds. By default, beside `out`.
        cache: Where to keep a frozen encoder's features, for later runs on the same images.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        quiet: Whether to suppress progress messages.

    Returns:
        The absolute path of `out`.

    Raises:
        InputError: If the recipe, the data, the weights or a directory is invalid.
        WetreadError: If the data does not suit the recipe, the device is unusable, or training diverges.
    """
    if labels:
        overrides = [*overrides, f"labels={labels if isinstance(labels, str) else ','.join(labels)}"]
    settings = load_recipe(recipe, overrides)
    pretrained = PretrainedModel.from_recipe(settings)
    if pretrained and settings.start:
        settings = load_recipe(recipe, overrides, pretrained.config.recipe)
    if settings.labels and settings.head.kind != "multitask":
        cause = f'only a multitask model learns other labels; got head.kind="{settings.head.kind}"'
        raise InputError(recipe, cause)
    sources = [data] if isinstance(data, str | Path) else data
    output_directory = Path(out).resolve()
    check_empty_directory(output_directory)
    checkpoint_root = Path(checkpoints or f"{output_directory}{_CHECKPOINTS_SUFFIX}")
    cache_directory = Path(cache) if cache else None
    for directory in (checkpoint_root, cache_directory):
        if directory and directory.resolve().is_relative_to(output_directory):
            raise InputError(directory, "checkpoints and cached features must be outside the model directory")

    accelerator = create_accelerator(device)
    progress = ProgressReporter(quiet or not accelerator.is_main_process)
    settings = settings.model_copy(update={"encoder": resolve_encoder_settings(settings.encoder)})
    own_labels = (*settings.labels, *(pretrained.own_labels if pretrained else ()))
    datasets = prepare_datasets(sources, settings, labels=own_labels)
    check_labels_present(datasets, settings.labels)
    for dataset in datasets:
        for note in dataset.notes:
            progress.log(f"{dataset.name}: {note}")
    if len(set(all_gather_object(compute_run_fingerprint(settings, datasets, include_mtimes=False)))) > 1:
        raise WetreadError("the processes have different recipes or data; run the same command on every host")

    run_name = compute_run_fingerprint(settings, datasets)
    if pretrained and settings.start:  # the same name may refer to different weights in a later run
        run_name += f"-{pretrained.config.version}"
    run_directory = checkpoint_root / run_name
    process_directory = run_directory if get_rank() == 0 else run_directory / f"process-{get_rank()}"
    with _manage_run_directory(run_directory, accelerator.is_local_main_process):
        staging_directory = process_directory / "model"
        shutil.rmtree(staging_directory, ignore_errors=True)
        for directory in (staging_directory, output_directory.parent, cache_directory):
            if directory:
                directory.mkdir(parents=True, exist_ok=True)
        progress.log(_describe_hardware(accelerator))
        progress.log(f"checkpoints: {run_directory}")
        command = _format_command(recipe, sources, overrides)
        run = TrainingRun(
            settings, process_directory, accelerator, progress, cache_directory, run_directory, command
        )
        _TRAINERS[settings.task](run, datasets, staging_directory)
        if accelerator.is_main_process:
            write_training_manifest(staging_directory, datasets, pretrained.directory if pretrained else None)
            with write_directory_atomically(output_directory) as temporary_directory:
                shutil.copytree(staging_directory, temporary_directory, dirs_exist_ok=True)
        wait_for_all_ranks()
    progress.log(f"wrote {output_directory}")
    return output_directory


def _describe_hardware(accelerator: Accelerator) -> str:
    description = f"training on {accelerator.device.type}"
    if get_world_size() > 1:
        description += f" in {get_world_size()} processes"
    description += ", in float32"
    if accelerator.mixed_precision != "no":
        description += f", mixed with {accelerator.mixed_precision}"
    return description


def _format_command(recipe: str | Path, sources: Sequence[str | Path], overrides: Sequence[str]) -> str:
    """Format the command for the model card, without directories: a path may name a person or a project."""
    arguments = [Path(path).resolve().name for path in (recipe, *sources)]
    for override in overrides:
        key, _, value = override.partition("=")
        is_path = os.path.exists(value)  # noqa: PTH110 (Path.exists raises for some strings)
        arguments += ["--set", f"{key}={Path(value).name}" if is_path else override]
    return shlex.join(["wetread", "train", *arguments, "--out", "MODEL"])


@contextmanager
def _manage_run_directory(directory: Path, is_owner: bool) -> Iterator[None]:
    """Delete the run's directory afterwards, unless the run failed and left something to resume from."""
    is_resumable = False
    try:
        yield
    except BaseException:
        is_resumable = any(directory.rglob("*.safetensors")) or any(directory.glob("tokens-*.npy"))
        raise
    finally:
        if is_owner and not is_resumable:
            shutil.rmtree(directory, ignore_errors=True)
            if directory.parent.name.endswith(_CHECKPOINTS_SUFFIX):
                with suppress(OSError):  # it still holds another run
                    directory.parent.rmdir()
