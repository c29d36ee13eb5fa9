"""The sections of a figure recipe. The decoder's shape, schedule and search are in the `writer` section."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from wetread.recipes.settings import ConfigSection, UnitFraction

MAX_PROMPT_CONCEPTS = 8  # the most concepts and attributes that a caption is conditioned on


class ConceptSettings(ConfigSection):
    """The head that predicts UMLS concepts.

    Attributes:
        head: Attention pooling with a hidden layer, one layer on the mean token, or no concepts.
        width: The width of the attention head's hidden layer.
        dropout: The dropout rate of the attention head.
        patch_dropout: The fraction of the frozen trunk's patches that each training step omits.
        loss: `weighted` weighs positives by the square root of their rarity. It and `asymmetric` make the
            probabilities too high.
        smoothing: The weight, in the targets, of the concepts of the 30 most similar captions.
        grouped: Predict exactly one modality, and use one threshold each for regions, directions and the
            rest.
        thresholds: `each` gives its own threshold to every concept with `min_positives`.
        min_positives: The validation positives that a concept needs for its own threshold.
        micro_weight: Thresholds maximize concept F1 plus this weight times the micro F1 without modalities.
        words: The number of frequent caption words that the head also predicts, for `captions.word_reward`.
        word_weight: The weight of the loss on those words.
        glossary: A table with the columns `cui`, and `name` or `definition`.
    """

    head: Literal["attention", "linear", "none"] = "attention"
    width: Annotated[int, Field(gt=0, multiple_of=8)] = 512
    dropout: UnitFraction = 0.3
    patch_dropout: UnitFraction = 0.0
    loss: Literal["plain", "weighted", "asymmetric"] = "plain"
    smoothing: UnitFraction = 0.0
    grouped: bool = False
    thresholds: Literal["shared", "each"] = "shared"
    min_positives: PositiveInt = 20
    micro_weight: NonNegativeFloat = 0.0
    words: NonNegativeInt = 0
    word_weight: NonNegativeFloat = 0.5
    glossary: str = ""


class CaptionSettings(ConfigSection):
    """The decoder that writes full captions.

    Attributes:
        decoder: The kind of decoder, or none.
        conditioned: What the decoder receives of each predicted concept: nothing, its name, or its definition
            as well.
        extra_text: Captions and concepts without images to train on too, except any that the data sets have.
        min_count: The number of training captions that a word must occur in.
        vocabulary: The largest number of words.
        length_quantile: Captions are truncated at this quantile of their lengths.
        word_reward: What the search adds to a word's log-probability, times the probability that the true
            caption has that word.
        min_rewarded_probability: A word that the decoder finds less probable than this gets no reward.
        min_word_probability: Under `writer.rules`, the search never takes a word less probable than this.
    """

    decoder: Literal["transformer", "lstm", "none"] = "transformer"
    conditioned: Literal["none", "names", "definitions"] = "none"
    extra_text: str = ""
    min_count: PositiveInt = 5
    vocabulary: PositiveInt = 10_000
    length_quantile: Annotated[float, Field(gt=0, le=1)] = 1.0
    word_reward: NonNegativeFloat = 3.0
    min_rewarded_probability: Annotated[float, Field(gt=0, lt=1)] = 0.02
    min_word_probability: Annotated[float, Field(gt=0, lt=1)] = 0.004


class AttributeSettings(ConfigSection):
    """The head that predicts modality, body region and other attributes, and detects non-radiology images.

    Attributes:
        enabled: Whether the model has this head. Brief captions need it.
        width: The width of the head's hidden layer.
        weight: The weight of its loss beside that of the concepts.
        min_precision: A value is stated above the probability at which this fraction of the validation
            statements is right.
        min_probability: A value is never stated below this probability.
        negative_fraction: The number of non-radiology images in an epoch, as a fraction of the figures. With
            0, the model does not refuse such images.
        negatives: A directory of photographs and other non-radiology images, to add to the synthetic ones.
        max_refusal_rate: The largest fraction of validation figures that may be refused.
    """

    enabled: bool = False
    width: Annotated[int, Field(gt=0, multiple_of=8)] = 256
    weight: NonNegativeFloat = 3.0
    min_precision: UnitFraction = 0.92
    min_probability: UnitFraction = 0.7
    negative_fraction: UnitFraction = 0.12
    negatives: str = ""
    max_refusal_rate: UnitFraction = 0.005


def validate_figure_settings(concepts: ConceptSettings, captions: CaptionSettings) -> None:
    """Check that the sections of a figure recipe are consistent.

    Args:
        concepts: The concepts section.
        captions: The captions section.

    Raises:
        ValueError: If they are not.
    """
    if concepts.head == "none" and captions.decoder == "none":
        raise ValueError('concepts.head and captions.decoder are both "none", which leaves nothing to train')
    if concepts.head == "none" and captions.conditioned != "none":
        raise ValueError(
            f'captions.conditioned="{captions.conditioned}" requires a concepts.head; got "none"'
        )
    if captions.conditioned == "definitions" and not concepts.glossary:
        raise ValueError(
            'captions.conditioned="definitions" requires concepts.glossary, a table with the '
            "columns cui and definition"
        )
