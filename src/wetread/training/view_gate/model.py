"""Train a view gate, and write its model directory."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from wetread.datasets import Dataset, Example, ExampleImage
from wetread.errors import WetreadError
from wetread.imaging import load_image
from wetread.inference.chest.view_gate import GATE_FILE, LUNGS_TO_CHEST, ViewClass, ViewGate
from wetread.inference.model_directory import BaseModelConfig, write_config
from wetread.networks.view_gate import ViewGateNetwork
from wetread.training.data.chest_boxes import locate_chests
from wetread.training.data.pixel_cache import decode_images
from wetread.training.engine.run import TrainingRun
from wetread.training.onnx_export import export_graph
from wetread.training.view_gate.labels import build_gate_training_set, infer_group, infer_view_class
from wetread.training.view_gate.model_card import write_gate_card
from wetread.training.view_gate.task import fit_view_gate
from wetread.utils.parallel import map_in_threads

REQUIRED_CLASSES = (ViewClass.FRONTAL, ViewClass.LATERAL, ViewClass.OTHER)
MIN_DECODED_SIZE = 224  # the shipped gate must be able to locate the chest in a decoded image


def train_gate(run: TrainingRun, datasets: Sequence[Dataset], model_directory: Path) -> None:
    """Train a view gate on frontal chests, lateral chests and captioned figures.

    The lung box is learned from lung masks. If the data has none, it is learned from the shipped gate.

    Args:
        run: The training run.
        datasets: The data sets. Their test splits are not used.
        model_directory: The directory to write the graph, the config and the card to.

    Raises:
        WetreadError: If the data lacks frontal, lateral or other images.
    """
    rows = [
        (example, image)
        for dataset in datasets
        for example in dataset.examples
        for image in example.images
        if example.split != "test" and infer_view_class(example, image) is not None
    ]
    classes = {infer_view_class(*row) for row in rows}
    if missing := [view_class.name.lower() for view_class in REQUIRED_CLASSES if view_class not in classes]:
        raise WetreadError(f"the gate needs {' and '.join(missing)} images too")

    size = max(2 * run.recipe.encoder.size, MIN_DECODED_SIZE)
    images, decoded_indices = decode_images(run, [image.path for _, image in rows], whole_image_size=size)
    rows = [rows[index] for index in decoded_indices]
    training_set = build_gate_training_set(rows, torch.from_numpy(images).to(run.device))
    if training_set.lungs.isnan().all():
        frontal_rows = (training_set.classes == ViewClass.FRONTAL).nonzero()[:, 0].tolist()
        lungs = locate_chests(run, images, frontal_rows) @ np.linalg.inv(LUNGS_TO_CHEST)
        training_set.lungs[frontal_rows] = torch.from_numpy(lungs).to(training_set.lungs)
    write_gate(run, fit_view_gate(run, training_set), datasets, rows, model_directory)


def write_gate(
    run: TrainingRun,
    network: ViewGateNetwork,
    datasets: Sequence[Dataset],
    rows: Sequence[tuple[Example, ExampleImage]],
    model_directory: Path,
) -> None:
    """Export a trained gate, and write a card with what the exported gate does to the validation images.

    Args:
        run: The training run.
        network: The trained network.
        datasets: The data sets, for the card.
        rows: The readable images of the training and validation splits.
        model_directory: The directory to write to.
    """
    size = run.recipe.encoder.size
    export_graph(
        model_directory / GATE_FILE, network, {"pixels": torch.zeros(1, size, size, dtype=torch.uint8)}
    )
    write_config(model_directory, BaseModelConfig(recipe=run.recipe))

    gate = ViewGate(model_directory)
    validation_rows = [(example, image) for example, image in rows if example.split == "val"]
    results = map_in_threads(lambda row: gate.check(load_image(row[1].path)), validation_rows)
    is_read = defaultdict(list)
    for (example, image), result in zip(validation_rows, results, strict=True):
        is_adult_frontal = result.frontal is not None and not result.is_young_child
        is_read[example.source, infer_group(example, image)].append(is_adult_frontal)
    write_gate_card(model_directory, run.recipe, datasets, run.command, is_read)
