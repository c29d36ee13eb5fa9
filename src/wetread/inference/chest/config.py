"""The schema of a chest model's config.json."""

from typing import ClassVar, Self

from pydantic import Field, NonNegativeInt, model_validator

from wetread.inference.chest.calibration import Calibration, DecisionSettings, estimate_missing_thresholds
from wetread.inference.model_directory import (
    CONTEXT_FILE,
    DECODER_FILE,
    ENCODER_FILE,
    FORMAT_VERSION,
    BaseModelConfig,
)
from wetread.observations import OBSERVATIONS
from wetread.recipes.settings import ConfigSection, Crop

_FIRST_FORMAT_WITH_RULE_OUT = 3


class LocalizationSettings(ConfigSection):
    """The validated cutoffs for one finding's qualifiers. A qualifier whose cutoff is None is never given.

    Attributes:
        side_from: The fraction of the map's mass on one side from which that side is named.
        bilateral_from: The fraction on the lesser side from which the finding is bilateral.
        zone_from: The fraction in one zone from which that zone is named.
        box: Whether to give the box around the map's outlines.
        single_from: The fraction in the strongest region from which the finding is single.
        multiple_from: The fraction in the other regions from which it is multiple.
        small_below: The outlined area, as a fraction of the lungs' area, below which it is small.
        moderate_range: The range of that area in which it is moderate.
        large_from: The area from which it is large.
    """

    side_from: float | None = None
    bilateral_from: float | None = None
    zone_from: float | None = None
    box: bool = True
    single_from: float | None = None
    multiple_from: float | None = None
    small_below: float | None = None
    moderate_range: tuple[float, float] | None = None
    large_from: float | None = None


class GeometrySettings(ConfigSection):
    """The cutoffs for the results that come from the masks and attributes.

    Attributes:
        mirrored_from: The probability from which an image counts as mirrored.
        view_from: The probability from which the predicted view, PA or AP, is reported.
        min_heart_border_contact: The fraction of each heart border that must adjoin aerated lung for the
            cardiothoracic ratio to be given.
        ratio_offset: A constant that is added to the measured ratio, to remove its bias.
    """

    mirrored_from: float = 0.5
    view_from: float = 0.8
    min_heart_border_contact: float = 0.3
    ratio_offset: float = 0.0


class ChestConfig(BaseModelConfig):
    """A chest model's settings.

    Attributes:
        version: A hash of the weights and settings.
        calibration: Each label's curve and thresholds, in the order of the logits.
        decisions: The targets that the thresholds were fitted to.
        vocabulary: The decoder's tokens.
        neighbours: The number of studies that a retrieval writer combines.
        mapped: The findings whose heat maps are validated, and so shown.
        localization: The cutoffs of each finding that has a location.
        geometry: The cutoffs for the view, mirroring and the cardiothoracic ratio.
        classifier_crop: The crop that an external classifier was trained with.
    """

    task: ClassVar[str] = "report"

    version: str
    calibration: dict[str, Calibration] = Field(default_factory=dict)
    decisions: DecisionSettings = DecisionSettings()
    vocabulary: list[str] = Field(default_factory=list)
    neighbours: NonNegativeInt = 0
    mapped: list[str] = Field(default_factory=list)
    localization: dict[str, LocalizationSettings] = Field(default_factory=dict)
    geometry: GeometrySettings = GeometrySettings()
    classifier_crop: Crop = "borders"

    @property
    def graphs(self) -> tuple[str, ...]:
        """The files that hold the model's own networks."""
        if self.recipe.writer.kind == "transformer":
            return ENCODER_FILE, CONTEXT_FILE, DECODER_FILE
        return (ENCODER_FILE,)

    @property
    def urgent_findings(self) -> tuple[str, ...]:
        """The findings that can make a study urgent."""
        return self.decisions.urgent_findings

    def migrate(self) -> Self:
        """Return the config in the current format, with estimated thresholds where none are stored."""
        if self.format_version >= _FIRST_FORMAT_WITH_RULE_OUT or not self.calibration:
            return self
        calibration = estimate_missing_thresholds(self.calibration)
        return self.model_copy(update={"format_version": FORMAT_VERSION, "calibration": calibration})

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        head, writer = self.recipe.head, self.recipe.writer
        has_classifier = head.kind not in ("reference", "none")
        if (has_classifier or self.calibration) and tuple(self.calibration)[
            : len(OBSERVATIONS)
        ] != OBSERVATIONS:
            raise ValueError("calibration must begin with the 14 observations, in order")
        if writer.kind == "transformer" and not self.vocabulary:
            raise ValueError('writer.kind="transformer" requires a vocabulary')
        if writer.kind == "neighbours" and not self.neighbours:
            raise ValueError('writer.kind="neighbours" requires neighbours above 0')
        if unknown := sorted({*self.mapped, *self.localization} - set(self.calibration)):
            raise ValueError(f"the mapped findings must be in calibration; got {unknown[0]!r}")
        return self
