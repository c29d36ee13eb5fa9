"""Take a model's findings from another classifier: a wetread model's, or TorchXRayVision's."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from wetread.datasets import Dataset
from wetread.imaging import load_image
from wetread.imaging.transforms.preprocess import preprocess_image
from wetread.inference.backends.onnx_runtime import open_graph
from wetread.inference.chest.calibration import Calibration
from wetread.inference.chest.input_checks import FrontalImage
from wetread.inference.chest.view_gate import ViewGate
from wetread.inference.model_directory import CLASSIFIER_FILE, ENCODER_FILE, VIEW_GATE_DIRECTORY
from wetread.recipes.settings import Crop
from wetread.training.chest.training_set import ChestTrainingSet
from wetread.training.engine.distributed import map_across_ranks
from wetread.training.engine.run import TrainingRun
from wetread.training.onnx_export import export_graph
from wetread.training.pretrained_model import PretrainedModel
from wetread.utils.parallel import map_in_threads

_CHUNK_SIZE = 32


def copy_external_classifier(
    run: TrainingRun, source_model: PretrainedModel | None, datasets: Sequence[Dataset], model_directory: Path
) -> dict[str, Calibration]:
    """Write the classifier into the model directory.

    Args:
        run: The training run.
        source_model: The wetread model whose classifier to copy, or None for TorchXRayVision's.
        datasets: The data sets of the run.
        model_directory: The directory to write to.

    Returns:
        The classifier's calibration, which is empty for TorchXRayVision.

    Raises:
        InputError: If the weights cannot be loaded, or `source_model` trained on a test split of `datasets`.
    """
    path = model_directory / CLASSIFIER_FILE
    if source_model is None:
        from wetread.networks.encoders.torchxrayvision import DEFAULT_WEIGHTS, load_classifier

        network, size = load_classifier(run.recipe.head.weights or DEFAULT_WEIGHTS)
        export_graph(path, network, {"pixels": torch.zeros(1, size, size).byte()}, ["logits"])
        return {}
    source_model.check_test_leakage(datasets, "head.weights")
    shutil.copyfile(source_model.directory / ENCODER_FILE, path)
    return source_model.config.calibration


def predict_external_logits(
    run: TrainingRun, model_directory: Path, training_set: ChestTrainingSet, crop: Crop
) -> NDArray[np.float32]:
    """Run the copied classifier on the training set, exactly as inference will.

    Args:
        run: The training run.
        model_directory: The directory that holds the classifier.
        training_set: The images.
        crop: The crop that the classifier was trained with.

    Returns:
        The logits [images, labels].
    """
    graph, gate = open_graph(model_directory / CLASSIFIER_FILE), ViewGate(VIEW_GATE_DIRECTORY)
    size = graph.get_inputs()[0].shape[-1]
    has_same_input = (size, crop) == (run.recipe.encoder.size, run.recipe.encoder.crop)

    def predict_image(index: int) -> NDArray[np.float32]:
        pixels = training_set.pixels[index]
        if not has_same_input:
            image = load_image(training_set.paths[index])
            frontal = FrontalImage.from_view_result(image, gate.check(image))
            pixels = preprocess_image(frontal.pixels, size, frontal.find_crop_box(crop))
        return np.asarray(graph.run(["logits"], {"pixels": pixels[None]})[0][0])

    indices = range(len(training_set.paths))
    logits = []
    with run.progress.track_task("labels", len(indices)) as advance:
        for result in map_across_ranks(
            lambda shard: map_in_threads(predict_image, shard), indices, _CHUNK_SIZE
        ):
            logits.append(result)
            advance()
    return np.stack(logits)
