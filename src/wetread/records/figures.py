"""The reading of a figure, and its parts."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from wetread.records.base import BaseReading
from wetread.records.schema import NOT_IN_JSON

NOTICE = "Research software, not a medical device. A caption is a guess, and may name what is not there."


@dataclass(frozen=True)
class Concept:
    """A UMLS concept that a figure shows: its identifier, its name if known, and its probability."""

    cui: str
    name: str | None
    probability: float


@dataclass(frozen=True)
class Attribute:
    """The most probable value of one of a figure's attributes, such as its modality or body region.

    Attributes:
        value: The value, such as "CT" or "abdomen".
        probability: Its calibrated probability.
        stated: Whether it is probable enough for a caption to state it.
    """

    value: str
    probability: float
    stated: bool


@dataclass(frozen=True, eq=False)
class AttentionWeights:
    """The decoder's attention over the image for each word of a caption.

    Attributes:
        pixels: The model's input, an array [size, size] from 0 to 255.
        words: The caption's words.
        weights: An array [words, grid size, grid size].
    """

    pixels: Any
    words: tuple[str, ...]
    weights: Any


@dataclass(frozen=True, kw_only=True, repr=False)
class FigureReading(BaseReading):
    """The result for one figure. Unless `status` is ok, it has a `reason` and no caption or concepts.

    The first of `images` is the one that was read.

    Attributes:
        caption: The caption, if the model has attributes or a decoder.
        concepts: The concepts, the most probable first.
        attributes: The attributes that apply to the figure's modality, by name, if the model predicts any.
        attention: The decoder's attention, if it was requested. It is not in the JSON record.
    """

    notice: ClassVar[str] = NOTICE

    caption: str | None = None
    concepts: tuple[Concept, ...] = ()
    attributes: dict[str, Attribute] = field(default_factory=dict, hash=False)
    attention: AttentionWeights | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)

    @property
    def cuis(self) -> tuple[str, ...]:
        """The identifiers of `concepts`."""
        return tuple(concept.cui for concept in self.concepts)

    def _summarize(self) -> str:
        return self.caption or ", ".join(self.cuis) or super()._summarize()
