"""The image features that the report decoder trains on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wetread.networks.heads.findings import FindingsNetwork
from wetread.networks.pooling import FeatureNetwork
from wetread.training.chest.training_set import NO_LATERAL, ChestTrainingSet, load_lateral_views
from wetread.training.data.feature_cache import FeatureCache
from wetread.training.engine.run import TrainingRun


class ViewSource(NamedTuple):
    """The images of one view.

    Attributes:
        load: Maps indices into this view's images, and whether to augment, to the encoder's input.
        indices: For each image of the training set, the index of its study's view, or `NO_LATERAL`.
    """

    load: Callable[[Tensor, bool], Tensor]
    indices: Tensor


@dataclass(frozen=True)
class ImageInputs:
    """The views of the training images, and the encoder that turns them into regions.

    Attributes:
        views: The frontal view, then the lateral one if the recipe uses it.
        encoder: The layers that train with the decoder.
        feature_shape: The number of regions of one view, and their width.
    """

    views: Sequence[ViewSource]
    encoder: nn.Module
    feature_shape: tuple[int, int]

    def load_views(
        self, run: TrainingRun, image_indices: Tensor, augment: bool
    ) -> list[tuple[Tensor, Tensor]]:
        """Load each view of some studies onto the device.

        Args:
            run: The training run.
            image_indices: Images of the training set.
            augment: Whether to draw augmented copies.

        Returns:
            For each view, the input of `encoder` and a mask of the studies that have that view.
        """
        results = []
        for view in self.views:
            indices = view.indices[image_indices]
            results.append((view.load(indices.clamp(min=0), augment), run.to_device(indices != NO_LATERAL)))
        return results


def build_image_inputs(
    run: TrainingRun,
    network: FindingsNetwork | FeatureNetwork,
    training_set: ChestTrainingSet,
    frontal_features: FeatureCache,
) -> ImageInputs:
    """Prepare the decoder's image inputs. If a classifier has trained the encoder, they are computed once.

    Args:
        run: The training run.
        network: The image network.
        training_set: The frontal images.
        frontal_features: The tokens of those images.

    Returns:
        The inputs.

    Raises:
        WetreadError: If `data.lateral` is set and no study has a lateral view.
    """
    is_encoder_final = isinstance(network, FindingsNetwork)
    caches = [(frontal_features, torch.arange(len(frontal_features)))]
    if run.recipe.data.lateral:
        pixels, lateral_indices = load_lateral_views(run, training_set)
        copy_count = 0 if is_encoder_final else run.recipe.data.augmented_copies
        caches.append((FeatureCache(run, network.trunk, pixels, copy_count), lateral_indices))
    encoder = nn.Sequential(network.encoder, network.standardise)
    if not is_encoder_final:
        views = [ViewSource(cache.load_tokens, indices) for cache, indices in caches]
        return ImageInputs(views, encoder, network.standardise.shape)
    views = [
        ViewSource(partial(_load_regions, run, cache.map_tokens(encoder).half()), indices)
        for cache, indices in caches
    ]
    return ImageInputs(views, nn.Identity(), network.standardise.shape)


def _load_regions(run: TrainingRun, regions: Tensor, indices: Tensor, augment: bool) -> Tensor:
    return run.to_device(regions[indices]).float()
