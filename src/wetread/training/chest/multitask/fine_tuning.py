"""Adapt a stored multitask model to a user's studies and labels. The encoder stays as it is."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from wetread.datasets import Dataset, Example
from wetread.errors import WetreadError
from wetread.evaluation.calibration.fitting import describe_label_shortage, fit_calibration
from wetread.evaluation.calibration.model_card import HeldOutPredictions
from wetread.inference.backends.onnx_runtime import open_graph
from wetread.inference.model_directory import ENCODER_FILE, compute_model_version, write_config
from wetread.metrics import auroc, compare_aurocs
from wetread.networks.encoders import build_encoder
from wetread.networks.heads.multitask import FindingsHead, MultitaskNetwork
from wetread.training.chest.multitask.augmentation import render_crops
from wetread.training.chest.multitask.loading import load_training_set
from wetread.training.chest.multitask.model import export_network
from wetread.training.chest.multitask.model_card import write_multitask_card
from wetread.training.chest.multitask.probe import LabelWeights, fit_label
from wetread.training.chest.multitask.training_set import MultitaskTrainingSet
from wetread.training.data.shared_arrays import write_shared_array
from wetread.training.engine.distributed import map_across_ranks
from wetread.training.engine.run import TrainingRun
from wetread.training.pretrained_model import PretrainedModel
from wetread.utils.parallel import map_in_threads

SIGNIFICANCE_LEVEL = 0.05
CHUNK_SIZE = 32


def fine_tune_multitask_model(
    run: TrainingRun, start: PretrainedModel, datasets: Sequence[Dataset], model_directory: Path
) -> None:
    """Learn the recipe's new labels, and improve the known findings where the data shows a gain.

    A known finding gets new weights only if their cross-validated AUROC is significantly higher than that of
    its stored weights. Otherwise it ranks images exactly as before.

    Args:
        run: The training run.
        start: The model to adapt.
        datasets: The data sets.
        model_directory: An empty directory.

    Raises:
        InputError: If `start` has learned from a test split of `datasets`.
        WetreadError: If no image is usable, or a new label has too few positives or negatives.
    """
    recipe, known_labels = run.recipe, tuple(start.config.calibration)
    labels = tuple(dict.fromkeys((*known_labels, *recipe.labels)))
    start.check_test_leakage(datasets, "start")
    network = MultitaskNetwork(build_encoder(recipe.encoder), len(known_labels))
    start.load_weights_into(network)
    training_set, examples = load_training_set(run, datasets, labels)
    targets = training_set.targets.cpu().clone()
    dataset_indices = {id(example): index for index, each in enumerate(datasets) for example in each.examples}
    is_unseen = torch.tensor(
        start.find_unseen(datasets, [dataset_indices[id(e)] for e in examples], examples)
    )
    targets[~is_unseen, : len(known_labels)] = torch.nan  # the stored weights are overfitted to those images
    shortages = {
        label: describe_label_shortage((column[~column.isnan()] == 1).numpy(), recipe.head)
        for label, column in zip(labels, targets.T, strict=True)
    }
    for label in labels[len(known_labels) :]:
        if shortages[label]:
            raise WetreadError(f'the label "{label}" has {shortages[label]} (head.min_positives)')

    tokens = _encode_images(run, start.directory, training_set)
    with torch.no_grad():
        stored_logits = torch.cat([network.findings(chunk.float())[0] for chunk in tokens.split(CHUNK_SIZE)])
    folds = _assign_folds(examples, recipe.head.folds, recipe.seed)
    head = FindingsHead(tokens.shape[2], len(labels))
    logits, previous = torch.zeros_like(targets), dict(start.config.calibration)
    for index, label in enumerate(labels):
        if label in known_labels:
            LabelWeights.from_head(network.findings, index).copy_to(head, index)
            logits[:, index] = stored_logits[:, index]
        if shortages[label]:
            continue
        prior_index = (
            index if label in known_labels else _find_related_label(targets[:, index], stored_logits)
        )
        prior = LabelWeights.from_head(network.findings, prior_index)
        regions = _collect_regions(training_set, index, tokens.shape[1])
        weights, held_out_logits = fit_label(tokens, targets[:, index], folds, prior, regions)
        if label not in known_labels or _is_better(targets[:, index], held_out_logits, logits[:, index]):
            run.progress.log(f"{label}: trained")
            weights.copy_to(head, index)
            logits[:, index] = held_out_logits
            previous.pop(label, None)
    network.findings = head
    export_network(network, recipe.encoder.size, model_directory)

    held_out = HeldOutPredictions(
        logits.numpy(), targets.numpy(), training_set.sources.cpu().numpy(), examples
    )
    calibration = fit_calibration(
        held_out.logits,
        held_out.targets,
        held_out.sources,
        recipe.head,
        previous,
        start.config.decisions,
        names=labels,
    )
    changes = {
        "recipe": recipe,
        "version": compute_model_version(model_directory, recipe, calibration),
        "calibration": calibration,
        "mapped": [*start.config.mapped, *labels[len(known_labels) :]],
    }
    config = start.config.model_copy(update=changes)
    write_config(model_directory, config)
    write_multitask_card(model_directory, config, datasets, run.command, held_out, {})


def _encode_images(run: TrainingRun, start_directory: Path, training_set: MultitaskTrainingSet) -> Tensor:
    """Return the tokens [rows, patches, width] that inference computes, as a memory-mapped tensor."""
    graph, size = open_graph(start_directory / ENCODER_FILE), run.recipe.encoder.size

    def encode_row(row: int) -> NDArray[np.float32]:
        pixels = render_crops(training_set.images[row, None], training_set.crops[row, None], size)
        tokens: NDArray[np.float32] = graph.run_named({"pixels": pixels.round().byte().cpu().numpy()})[
            "tokens"
        ][0]
        return tokens

    rows = range(len(training_set.images))
    run.progress.log(f"encoding {len(rows)} images")
    results = map_across_ranks(lambda shard: map_in_threads(encode_row, shard), rows, CHUNK_SIZE)
    shape = (len(rows), *encode_row(0).shape)
    return torch.from_numpy(
        write_shared_array(run, run.shared_directory / "encoded.npy", results, np.float16, shape)
    )


def _assign_folds(examples: Sequence[Example], fold_count: int, seed: int) -> Tensor:
    """Put all images of a patient in one fold."""
    return torch.tensor(
        [zlib.crc32(f"{seed} fold {each.patient}".encode()) % fold_count for each in examples]
    )


def _find_related_label(targets: Tensor, stored_logits: Tensor) -> int:
    """Return the index of the stored finding that predicts `targets` best."""
    is_known = ~targets.isnan()
    areas = [auroc(targets[is_known].numpy() == 1, column.numpy()) for column in stored_logits[is_known].T]
    return 1 + int(np.argmax(areas[1:]))  # the first label is No Finding, whose map shows no disease


def _collect_regions(
    training_set: MultitaskTrainingSet, label_index: int, patch_count: int
) -> dict[int, Tensor]:
    """Return the label's boxes and masks on the patch grid, by row."""
    grid_size = round(patch_count**0.5)
    return {
        row: adaptive_avg_pool2d(training_set.regions[index, None].float(), grid_size)[0].cpu()
        for row, index in enumerate(training_set.region_indices[:, label_index].tolist())
        if training_set.is_region_outlined[index]
    }


def _is_better(targets: Tensor, logits: Tensor, stored_logits: Tensor) -> bool:
    """Return whether `logits` rank the known `targets` significantly better, by DeLong's test."""
    is_known = ~targets.isnan()
    comparison = compare_aurocs(
        targets[is_known].numpy() == 1, logits[is_known].numpy(), stored_logits[is_known].numpy()
    )
    return comparison.difference > 0 and comparison.p_value < SIGNIFICANCE_LEVEL
