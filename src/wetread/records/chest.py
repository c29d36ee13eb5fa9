"""The reading of a chest X-ray study, and its parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from wetread.observations import State
from wetread.records.base import BaseReading, replace_names
from wetread.records.schema import NOT_IN_JSON, OMITTED_IF_DEFAULT

if TYPE_CHECKING:
    from wetread.records.heatmaps import HeatMap

NOTICE = "Research software, not a medical device. A radiologist must review every draft."

# Coordinates are fractions of the width and height of the image as `load_image` returns it.
Point = tuple[float, float]  # x, y
Line = tuple[Point, Point]

Projection = Literal["PA", "AP"]


class Level(StrEnum):
    """How soon a person should read a study."""

    URGENT = "urgent"
    SOON = "soon"
    ROUTINE = "routine"


class Laterality(StrEnum):
    """The patient's side. The patient's right is on the left of an upright frontal image."""

    LEFT = "left"
    RIGHT = "right"
    BILATERAL = "bilateral"


class Zone(StrEnum):
    """A third of the lungs' height."""

    UPPER = "upper"
    MIDDLE = "middle"
    LOWER = "lower"


class Size(StrEnum):
    """The extent of a finding."""

    SMALL = "small"
    MODERATE = "moderate"
    LARGE = "large"


class Multiplicity(StrEnum):
    """Whether a finding has one focus or several."""

    SINGLE = "single"
    MULTIPLE = "multiple"


@dataclass(frozen=True)
class Location:
    """Where a finding is. A field is None where the model is not confident of it.

    Attributes:
        side: The patient's side.
        zone: The lung zone.
        box: Left, top, right and bottom, as fractions of the image of the finding's heat map.
    """

    side: Laterality | None = None
    zone: Zone | None = None
    box: tuple[float, float, float, float] | None = None


@dataclass(frozen=True)
class Finding:
    """The result for one finding. Only a present or uncertain finding has a location, size or multiplicity.

    Attributes:
        probability: The calibrated probability. None if not assessed, or if the model has no classifier.
        state: The decision.
        location: The side, zone and box.
        size: The extent, where the model is validated to give it.
        multiplicity: One focus or several, where the model is validated to give it.
    """

    probability: float | None
    state: State
    location: Location | None = None
    size: Size | None = field(default=None, metadata=OMITTED_IF_DEFAULT)
    multiplicity: Multiplicity | None = field(default=None, metadata=OMITTED_IF_DEFAULT)


@dataclass(frozen=True)
class Measurements:
    """Measurements from the lung and heart masks. Each is None where it cannot be made reliably."""

    cardiothoracic_ratio: float | None = None


@dataclass(frozen=True)
class RatioLines:
    """The two widths whose quotient is the cardiothoracic ratio, on the image named `image`."""

    image: str
    heart: Line
    thorax: Line


@dataclass(frozen=True)
class Report:
    """The two sections of a report."""

    findings: str
    impression: str


@dataclass(frozen=True)
class Review:
    """A report that a person signed.

    Attributes:
        reviewer: The signer's name.
        time: When it was signed.
        report: The signed text.
        findings: The coded findings that the signer confirmed, by name. None if they were not recorded.
        predecessor_uids: The document UIDs of the signed reports that this one amends, oldest first.
    """

    reviewer: str
    time: datetime
    report: Report
    findings: Mapping[str, Finding] | None = None
    predecessor_uids: tuple[str, ...] = ()


@dataclass(frozen=True)
class Priority:
    """A study's rank in a worklist.

    Attributes:
        level: How soon to read the study.
        score: From 0 to 1. It orders the studies of one level.
        urgent_findings: The findings that make the level urgent, the most severe first.
    """

    level: Level
    score: float
    urgent_findings: tuple[str, ...] = field(default=(), metadata=OMITTED_IF_DEFAULT)


@dataclass(frozen=True)
class Neighbor:
    """A training study that a retrieval model finds similar to the one that was read."""

    id: str
    similarity: float
    tags: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Reading(BaseReading):
    """The result for one chest study. Unless `status` is ok, it has a `reason` and no findings or report.

    Attributes:
        view: The frontal projection, from the header or else from the pixels.
        findings: The 14 CheXpert observations.
        other_findings: The model's further findings, including a user's own labels.
        measurements: The cardiothoracic ratio.
        report: The draft.
        priority: The worklist level and score.
        warnings: What a reader must know about the inputs, each as "source: cause".
        tags: The predicted tags, from a retrieval model only.
        neighbours: The most similar training studies, from a retrieval model only.
        heatmaps: A map for each present or uncertain finding that the model can show, or with
            `all_maps=True` for every finding. They are not in the JSON record, nor is what follows.
        masks: With `all_maps=True`, the probability of "lungs" and of "heart" at each position.
        ratio_lines: The lines of the cardiothoracic ratio.
    """

    notice: ClassVar[str] = NOTICE

    view: Projection | None = None
    findings: Mapping[str, Finding] = field(default_factory=dict)
    other_findings: Mapping[str, Finding] = field(default_factory=dict)
    measurements: Measurements = Measurements()
    report: Report | None = None
    priority: Priority | None = None
    warnings: tuple[str, ...] = ()
    tags: tuple[str, ...] | None = field(default=None, metadata=OMITTED_IF_DEFAULT)
    neighbours: tuple[Neighbor, ...] | None = field(default=None, metadata=OMITTED_IF_DEFAULT)
    heatmaps: tuple["HeatMap", ...] = field(default=(), compare=False, repr=False, metadata=NOT_IN_JSON)
    masks: Mapping[str, "HeatMap"] = field(
        default_factory=dict, compare=False, repr=False, metadata=NOT_IN_JSON
    )
    ratio_lines: RatioLines | None = field(default=None, compare=False, repr=False, metadata=NOT_IN_JSON)

    @property
    def states(self) -> dict[str, State]:
        """The state of each of the 14 observations."""
        return {name: finding.state for name, finding in self.findings.items()}

    @property
    def all_findings(self) -> dict[str, Finding]:
        """`findings`, followed by `other_findings`."""
        return {**self.findings, **self.other_findings}

    def _summarize(self) -> str:
        if not (self.priority and self.report):
            return super()._summarize()
        return f"{self.priority.level}: {self.report.impression or self.report.findings}"

    def rename_images(self, names: Mapping[str, str]) -> Self:
        """Return a copy that refers to its images by other names, in every field but `id`.

        Args:
            names: The new name for each old name. An image that is not listed keeps its name.
        """

        def rename_map(heatmap: "HeatMap") -> "HeatMap":
            return replace(heatmap, image=names.get(heatmap.image, heatmap.image))

        lines = self.ratio_lines
        return replace(
            super().rename_images(names),
            warnings=tuple(replace_names(warning, names) for warning in self.warnings),
            heatmaps=tuple(map(rename_map, self.heatmaps)),
            masks={name: rename_map(mask) for name, mask in self.masks.items()},
            ratio_lines=lines and replace(lines, image=names.get(lines.image, lines.image)),
        )
