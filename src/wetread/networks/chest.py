"""Build the networks of a chest model from its recipe."""

from wetread.networks.decoders.transformer import TransformerDecoder
from wetread.networks.encoders import Backbone
from wetread.networks.heads.findings import FindingsNetwork
from wetread.networks.pooling import EmbeddingNetwork, FeatureNetwork
from wetread.observations import OBSERVATIONS
from wetread.recipes.recipe import Recipe

ImageNetwork = FindingsNetwork | FeatureNetwork | EmbeddingNetwork


def build_image_network(recipe: Recipe, backbone: Backbone) -> ImageNetwork:
    """Build the network that `encoder.onnx` stores.

    Args:
        recipe: A chest recipe.
        backbone: The encoder.

    Returns:
        The encoder with the head or pooling that the recipe needs.
    """
    if recipe.head.trained:
        return FindingsNetwork(recipe, backbone)
    if recipe.writer.kind == "neighbours":
        return EmbeddingNetwork(backbone)
    return FeatureNetwork(backbone, recipe.writer.regions)


def build_report_decoder(
    recipe: Recipe, vocabulary_size: int, feature_shape: tuple[int, int]
) -> TransformerDecoder:
    """Build the decoder that writes the findings section.

    Args:
        recipe: A chest recipe with a transformer writer.
        vocabulary_size: The number of tokens.
        feature_shape: The number of regions of one image, and their width.

    Returns:
        A decoder with random weights.
    """
    region_count, feature_width = feature_shape
    view_count = 2 if recipe.data.lateral else 1
    label_count = 0 if recipe.head.kind == "none" else len(OBSERVATIONS)
    return TransformerDecoder(
        recipe.writer, vocabulary_size, region_count * view_count, feature_width, label_count
    )
