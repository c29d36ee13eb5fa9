"""The view gate's training task, and the two stages that train it."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, nll_loss, smooth_l1_loss

from wetread.errors import InputError
from wetread.inference.chest.view_gate import CLASS_COUNT, ViewClass
from wetread.networks.encoders.dinov2 import create_dinov2
from wetread.networks.view_gate import INITIAL_LUNG_EXTENT, ViewGateNetwork
from wetread.recipes.recipe import Recipe
from wetread.training.data.batch_transforms import resize_images, to_network_input
from wetread.training.engine.fine_tuning import FineTuningTask
from wetread.training.engine.loop import fit
from wetread.training.engine.run import TrainingRun
from wetread.training.view_gate.scenes import IGNORED_CLASS, Scenes, render_scenes

# The exponent of the generalized cross-entropy, which bounds the loss of a wrong caption or view tag.
LOSS_EXPONENT = 0.25
BOX_LOSS_WEIGHT = 8.0
CHILD_LOSS_WEIGHT = 0.5
LOCATOR_EPOCH_FRACTION = 0.25
SINGLE_STAGE_CHECKPOINT = "gate.safetensors"  # written by version 0.2.0


@dataclass(frozen=True)
class ViewGateTrainingSet:
    """The gate's images and targets, all on one device.

    Attributes:
        images: Upright images [count, side, side] as uint8.
        classes: The `ViewClass` of each image.
        lungs: The affine map [count, 3, 3] from the lung box to the image; NaN where it is unknown.
        is_child: 1 for a young child, 0 for an adult, and NaN where the age is unknown or between.
        sampling_weights: Each image's relative frequency in training; 0 for a validation image.
    """

    images: Tensor
    classes: Tensor
    lungs: Tensor
    is_child: Tensor
    sampling_weights: Tensor


class ViewGateTask(FineTuningTask[tuple[Scenes, Tensor]]):
    """Trains the view classes, the lung box and the child classifier on rendered scenes.

    Args:
        name: The stage's name.
        network: The gate's network.
        recipe: The schedule and the encoder's settings.
        training_set: The images. A frontal without a lung box is given the default box.
    """

    def __init__(
        self, name: str, network: ViewGateNetwork, recipe: Recipe, training_set: ViewGateTrainingSet
    ) -> None:
        super().__init__(name, network, recipe, recipe.encoder, training_set.sampling_weights)
        self.training_set = training_set
        self.size = recipe.encoder.size
        default_box = torch.tensor([INITIAL_LUNG_EXTENT, INITIAL_LUNG_EXTENT, 1]).diag()
        self.lungs = training_set.lungs.where(~training_set.lungs.isnan(), default_box.to(training_set.lungs))

    def load_batch(self, indices: Tensor) -> tuple[Scenes, Tensor]:
        """Return a scene of each image, and whether it shows a child."""
        images = self.training_set.images[indices, None].float() / 255
        scenes = render_scenes(images, self.training_set.classes[indices], self.lungs[indices], self.size)
        return scenes, self.training_set.is_child[indices]

    def compute_loss(self, batch: tuple[Scenes, Tensor]) -> dict[str, Tensor]:
        """Return the losses of the class, the lung box and the child classifier."""
        scenes, is_child = batch
        outputs = self.network(scenes.pixels)
        log_probabilities = outputs["logits"].log_softmax(1)
        cross_entropy = nll_loss(
            log_probabilities, scenes.classes, ignore_index=IGNORED_CLASS, reduction="none"
        )
        box_losses = smooth_l1_loss(outputs["lungs"], scenes.lungs[:, :2], reduction="none", beta=0.02)
        child_losses = binary_cross_entropy_with_logits(
            outputs["child"], is_child.nan_to_num(), reduction="none"
        )
        is_upright = scenes.classes == ViewClass.FRONTAL
        return {
            "class": (1 - (-LOSS_EXPONENT * cross_entropy).exp()).mean() / LOSS_EXPONENT,
            "box": BOX_LOSS_WEIGHT * (box_losses.mean((1, 2)) * is_upright).mean(),
            "child": CHILD_LOSS_WEIGHT * (child_losses * (is_upright & ~is_child.isnan())).mean(),
        }


def fit_view_gate(run: TrainingRun, training_set: ViewGateTrainingSet) -> ViewGateNetwork:
    """Train a gate in two stages.

    Few images have lung masks. The first stage learns the lung box from those, and predicts it for the other
    frontals. The second stage learns from all images.

    Args:
        run: The training run.
        training_set: The images, on the run's device.

    Returns:
        The trained network.
    """
    run.set_seed("gate")
    recipe = run.recipe
    network = ViewGateNetwork(create_dinov2(recipe.encoder), CLASS_COUNT)
    if (stored_checkpoint := run.directory / SINGLE_STAGE_CHECKPOINT).exists():
        load_single_stage_checkpoint(network, stored_checkpoint)
        run.progress.log(f"gate: continuing from the weights in {stored_checkpoint}")
    has_box = ~training_set.lungs.isnan().any((1, 2))
    locator_set = replace(training_set, sampling_weights=training_set.sampling_weights * has_box)
    locator_recipe = recipe.model_copy(update={"epochs": math.ceil(LOCATOR_EPOCH_FRACTION * recipe.epochs)})
    if locator_set.sampling_weights.any():
        fit(run, ViewGateTask("lung box", network, locator_recipe, locator_set))

    predicted = predict_lungs(
        network.to(run.device), training_set.images, recipe.encoder.size, recipe.batch_size
    )
    is_unlabeled = ~has_box & (training_set.classes == ViewClass.FRONTAL)
    lungs = torch.where(is_unlabeled[:, None, None], predicted, training_set.lungs)
    fit(run, ViewGateTask("view classes", network, recipe, replace(training_set, lungs=lungs)))
    return network


@torch.no_grad()
def predict_lungs(network: ViewGateNetwork, images: Tensor, size: int, batch_size: int) -> Tensor:
    """Return the lung box [count, 3, 3] of uint8 `images`, averaged over each image and its mirror image."""
    mirror_signs = torch.tensor([[1, -1, -1], [-1, 1, 1]], device=images.device)
    boxes = torch.eye(3, device=images.device).repeat(len(images), 1, 1)
    for batch, batch_boxes in zip(images.split(batch_size), boxes.split(batch_size), strict=True):
        pixels = to_network_input(resize_images(batch[:, None].float(), size))
        with torch.compiler.set_stance("force_eager"):
            lungs, mirrored_lungs = network(pixels)["lungs"], network(pixels.flip(2))["lungs"]
        batch_boxes[:, :2] = (lungs + mirror_signs * mirrored_lungs) / 2
    return boxes


@torch.no_grad()
def load_single_stage_checkpoint(network: ViewGateNetwork, path: Path) -> None:
    """Load the weights of a version 0.2.0 run, whose network has only the first ten classes.

    Raises:
        InputError: If the file is damaged or belongs to another network.
    """
    try:
        stored = load_file(path)
        for name, parameter in network.named_parameters():
            if name in stored:
                parameter[: len(stored[name])] = stored[name]
    except (SafetensorError, RuntimeError):
        raise InputError(path, "checkpoint is damaged or does not match the network; delete it") from None
