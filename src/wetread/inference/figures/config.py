"""The schema of a figure model's config.json."""

from typing import ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from wetread.inference.model_directory import CONTEXT_FILE, DECODER_FILE, ENCODER_FILE, BaseModelConfig
from wetread.language.captions.attributes import ATTRIBUTES, NO_VALUE
from wetread.recipes.settings import ConfigSection


class ConceptConfig(ConfigSection):
    """One concept of a model.

    Attributes:
        cui: Its UMLS identifier.
        name: Its name, if the training data had one.
        threshold: The probability from which it is predicted.
        words: The token ids of its name or definition, for the decoder's prompt.
    """

    cui: str
    name: str | None = None
    threshold: float = 0.5
    words: list[NonNegativeInt] = Field(default_factory=list)


class AttributeConfig(ConfigSection):
    """One attribute of a model.

    Attributes:
        values: Its classes, in the order of their logits.
        temperature: The divisor of the logits that calibrates their softmax.
        threshold: The probability from which a value is stated, or None if it never is.
    """

    values: list[str]
    temperature: PositiveFloat = 1.0
    threshold: float | None = None


class FigureConfig(BaseModelConfig):
    """The configuration of a figure model.

    Attributes:
        version: A hash of the weights and settings.
        concepts: The concepts, in the order of the first `logits`.
        likely_words: The token ids of the remaining `logits`.
        vocabulary: The decoder's tokens. It is empty if there is no decoder.
        attributes: The attributes, in the order of the `attributes` output, whose last logit is that of a
            non-radiology image.
        refusal_threshold: The probability of a non-radiology image above which it is refused.
        region_masks: For each token, a bit mask of the body regions in whose captions it may occur.
    """

    task: ClassVar[str] = "figure"

    version: str
    concepts: list[ConceptConfig] = Field(default_factory=list)
    likely_words: list[NonNegativeInt] = Field(default_factory=list)
    vocabulary: list[str] = Field(default_factory=list)
    attributes: dict[str, AttributeConfig] = Field(default_factory=dict)
    refusal_threshold: float = 1.0
    region_masks: list[NonNegativeInt] = Field(default_factory=list)

    @property
    def graphs(self) -> tuple[str, ...]:
        """The names of the model's ONNX files."""
        return (ENCODER_FILE, CONTEXT_FILE, DECODER_FILE) if self.vocabulary else (ENCODER_FILE,)

    @property
    def attribute_logit_count(self) -> int:
        """The width of the `attributes` output, or 0 if there is none."""
        if not self.attributes:
            return 0
        return sum(len(attribute.values) for attribute in self.attributes.values()) + 1

    @property
    def prompt_indices(self) -> dict[str | tuple[str, str], int]:
        """The index in the decoder's prompt table of each CUI, then of each pair of attribute and value."""
        keys: list[str | tuple[str, str]] = [concept.cui for concept in self.concepts]
        for name, attribute in self.attributes.items():
            keys += [(name, value) for value in attribute.values if value != NO_VALUE]
        return {key: index for index, key in enumerate(keys)}

    @property
    def prompt_descriptions(self) -> list[list[int]]:
        """The token ids that describe each entry of the prompt table. Attribute values have none."""
        value_count = len(self.prompt_indices) - len(self.concepts)
        return [concept.words for concept in self.concepts] + [[] for _ in range(value_count)]

    @model_validator(mode="after")
    def _validate_parts(self) -> Self:
        if bool(self.concepts) != (self.recipe.concepts.head != "none"):
            raise ValueError("the concepts do not fit the recipe")
        has_decoder = self.recipe.captions.decoder != "none"
        if bool(self.vocabulary) != has_decoder or any(
            word >= len(self.vocabulary) for word in self.likely_words
        ):
            raise ValueError("the vocabulary does not fit the recipe")
        if len(self.region_masks) not in (0, len(self.vocabulary)):
            raise ValueError("region_masks must have one entry per token of the vocabulary")
        for name, attribute in self.attributes.items():
            if (
                name not in ATTRIBUTES
                or not attribute.values
                or not set(attribute.values) <= set(ATTRIBUTES[name].values)
            ):
                raise ValueError(f'attribute "{name}" or one of its values is unknown')
        return self
