"""Train a multitask chest model from pretrained generic weights, and write its model directory."""

from collections.abc import Sequence
from pathlib import Path

import torch

from wetread.datasets import Dataset, Example
from wetread.errors import WetreadError
from wetread.evaluation.calibration.fitting import fit_calibration
from wetread.evaluation.calibration.model_card import HeldOutPredictions
from wetread.inference.chest.calibration import DecisionSettings
from wetread.inference.chest.config import ChestConfig
from wetread.inference.chest.findings import UNCERTAIN, compute_probabilities, compute_state_ranks
from wetread.inference.model_directory import ENCODER_FILE, compute_model_version, write_config
from wetread.networks.heads.multitask import MultitaskNetwork
from wetread.observations import OBSERVATIONS, OTHER_FINDINGS
from wetread.training.chest.multitask.fitting import create_networks, fit_networks
from wetread.training.chest.multitask.loading import load_training_set
from wetread.training.chest.multitask.model_card import write_multitask_card
from wetread.training.chest.multitask.training_set import MultitaskTrainingSet
from wetread.training.chest.multitask.validation import fit_localization, predict_held_out, select_localized
from wetread.training.engine.run import TrainingRun
from wetread.training.onnx_export import export_graph

# The findings whose position a report states. The others, such as cardiomegaly, have a heat map at most.
FOCAL_FINDINGS = (
    "Lung Opacity",
    "Lung Lesion",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Mass",
    "Nodule",
    "Calcified Granuloma",
    "Elevated Hemidiaphragm",
)


def train_multitask_model(run: TrainingRun, datasets: Sequence[Dataset], model_directory: Path) -> None:
    """Train a recipe with `head.kind = "multitask"` and write its model directory.

    Args:
        run: The training run.
        datasets: The data sets.
        model_directory: An empty directory.

    Raises:
        WetreadError: If the weights or the data do not suit the recipe, or training diverges.
    """
    labels = tuple(dict.fromkeys((*OBSERVATIONS, *OTHER_FINDINGS, *run.recipe.labels)))
    networks = create_networks(run, len(labels))  # first, so that missing weights fail early
    if len(networks) > 1 and run.device.type == "cpu":
        run.progress.log("the teachers take days on a CPU; --set multitask.distill=false skips them")
    training_set, examples = load_training_set(run, datasets, labels)
    training_count = int(training_set.sampling_weights.count_nonzero())
    if training_count in (0, len(examples)):
        raise WetreadError(
            f"{training_count} of the {len(examples)} frontal images are for training; the recipe needs both "
            "training and validation images"
        )
    network = fit_networks(run, networks, training_set)
    export_network(network, run.recipe.encoder.size, model_directory)
    calibrate_exported_model(run, training_set, examples, datasets, model_directory)


def export_network(network: MultitaskNetwork, size: int, model_directory: Path) -> None:
    """Write `network` as the encoder graph of `model_directory`, for inputs with side `size`."""
    export_graph(model_directory / ENCODER_FILE, network, {"pixels": torch.zeros(1, size, size).byte()})


def calibrate_exported_model(
    run: TrainingRun,
    training_set: MultitaskTrainingSet,
    examples: Sequence[Example],
    datasets: Sequence[Dataset],
    model_directory: Path,
) -> None:
    """Fit all thresholds and cutoffs to the held-out images, and write the config and the card.

    Args:
        run: The training run.
        training_set: The images. Those with a sampling weight of 0 are held out.
        examples: The study of each row.
        datasets: The data sets, for the card.
        model_directory: The directory with the exported graph.
    """
    recipe, labels = run.recipe, training_set.labels
    rows = (training_set.sampling_weights == 0).nonzero()[:, 0].tolist()
    logits, cases_by_label = predict_held_out(run, model_directory, training_set, rows)
    targets, sources = (tensor[rows].cpu().numpy() for tensor in (training_set.targets, training_set.sources))
    held_out = HeldOutPredictions(logits, targets, sources, [examples[row] for row in rows])
    decisions = DecisionSettings()
    calibration = fit_calibration(logits, targets, sources, recipe.head, settings=decisions, names=labels)

    ranks = compute_state_ranks(compute_probabilities(logits, calibration), calibration)
    results = {
        label: fit_localization(
            [case for index, case in cases_by_label[label] if ranks[label][index] >= UNCERTAIN]
        )
        for label in labels
        if label in ranks and label in cases_by_label
    }
    validated = select_localized(results)
    localization = {label: settings for label, settings in validated.items() if label in FOCAL_FINDINGS}
    config = ChestConfig(
        recipe=recipe,
        version=compute_model_version(model_directory, recipe, calibration, localization),
        calibration=calibration,
        decisions=decisions,
        mapped=list(validated),
        localization=localization,
    )
    write_config(model_directory, config)
    write_multitask_card(model_directory, config, datasets, run.command, held_out, results)
