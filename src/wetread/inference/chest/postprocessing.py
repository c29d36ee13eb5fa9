"""The encoder's outputs for a study's frontal images to its findings, maps and measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wetread.imaging import ImageTransform
from wetread.inference.chest.cardiothoracic import measure_ratio
from wetread.inference.chest.config import ChestConfig, GeometrySettings
from wetread.inference.chest.findings import compute_findings, compute_sigmoid
from wetread.inference.chest.localization import locate_finding, measure_map, project_to_source
from wetread.inference.pipeline import Outputs
from wetread.observations import NO_FINDING, OBSERVATIONS
from wetread.records.base import Diagnostic
from wetread.records.chest import Finding, Line, Measurements, Projection, RatioLines, Reading
from wetread.records.heatmaps import HeatMap

MASK_NAMES = ("lungs", "heart")

_NO_FINDING_INDEX = OBSERVATIONS.index(NO_FINDING)
_AP_ATTRIBUTE, _MIRRORED_ATTRIBUTE = 0, 1
_MIRRORED_WARNING = (
    "the image looks mirrored, so no side is named; check its side marker, and consider situs inversus"
)


@dataclass(frozen=True)
class EncodedFrontal:
    """One frontal image's outputs.

    Attributes:
        name: The image's name.
        transform: Maps the model's input to the source image.
        view: The projection that the header gives.
        outputs: The encoder's outputs. Those that a model lacks are skipped.
    """

    name: str
    transform: ImageTransform
    view: Projection | None
    outputs: Outputs

    @cached_property
    def masks(self) -> dict[str, NDArray[np.float32]]:
        """The probabilities of the lungs and of the heart, if the model has masks."""
        if "masks" not in self.outputs:
            return {}
        return dict(zip(MASK_NAMES, compute_sigmoid(self.outputs["masks"]).astype(np.float32), strict=True))

    def is_mirrored(self, settings: GeometrySettings) -> bool:
        """Return whether the pixels look mirrored, after any Patient Orientation has been applied."""
        if "attributes" not in self.outputs:
            return False
        return bool(
            compute_sigmoid(self.outputs["attributes"][_MIRRORED_ATTRIBUTE]) >= settings.mirrored_from
        )

    def classify_view(self, settings: GeometrySettings) -> Projection | None:
        """Return the header's projection, or else the predicted one if it is probable enough."""
        if self.view or "attributes" not in self.outputs:
            return self.view
        ap_probability = float(compute_sigmoid(self.outputs["attributes"][_AP_ATTRIBUTE]))
        if max(ap_probability, 1 - ap_probability) < settings.view_from:
            return None
        return "AP" if ap_probability > 0.5 else "PA"


def select_primary_frontal(frontals: Sequence[EncodedFrontal]) -> EncodedFrontal:
    """Return the most abnormal frontal, or the first if the model has no classifier."""
    if "logits" not in frontals[0].outputs:
        return frontals[0]
    return min(frontals, key=lambda frontal: frontal.outputs["logits"][_NO_FINDING_INDEX])


def combine_logits(frontals: Sequence[EncodedFrontal]) -> NDArray[np.float32]:
    """Return a study's logits: each finding's highest on any frontal, and the lowest of No Finding."""
    logits = np.stack([frontal.outputs["logits"] for frontal in frontals])
    combined: NDArray[np.float32] = logits.max(axis=0)
    combined[_NO_FINDING_INDEX] = logits[:, _NO_FINDING_INDEX].min()
    return combined


def add_findings(
    reading: Reading,
    frontals: Sequence[EncodedFrontal],
    config: ChestConfig,
    *,
    allow_rule_out: bool,
    all_maps: bool,
) -> Reading:
    """Add the findings, with their locations and heat maps, to a reading.

    Args:
        reading: The study's reading.
        frontals: Its frontal images, whose outputs have `logits`.
        config: The model's config.
        allow_rule_out: False if an image that may show disease was not read.
        all_maps: Whether to keep the map of every finding, not only of the validated positive ones.

    Returns:
        The reading with `findings`, `other_findings` and `heatmaps`.
    """
    findings = compute_findings(combine_logits(frontals), config.calibration, allow_rule_out=allow_rule_out)
    heatmaps: list[HeatMap] = []
    for index, (name, finding) in enumerate(findings.items()):
        is_shown = finding.state.positive and name in config.mapped
        if name == NO_FINDING or "maps" not in frontals[0].outputs or not (is_shown or all_maps):
            continue
        frontal = max(frontals, key=lambda each: each.outputs["logits"][index])
        grid = frontal.outputs["maps"][index]
        grid = grid / max(grid.max(), np.finfo(np.float32).tiny)
        heatmaps.append(project_to_source(name, frontal.name, grid, frontal.transform))
        if is_shown:
            findings[name] = _add_location(name, finding, grid, frontal, config)
    return replace(
        reading,
        findings={name: findings[name] for name in OBSERVATIONS},
        other_findings={name: finding for name, finding in findings.items() if name not in OBSERVATIONS},
        heatmaps=tuple(heatmaps),
    )


def add_geometry(
    reading: Reading, frontals: Sequence[EncodedFrontal], settings: GeometrySettings, *, all_maps: bool
) -> Reading:
    """Add the view and the cardiothoracic ratio of the primary frontal, and any warning of mirroring.

    Args:
        reading: The study's reading.
        frontals: Its frontal images.
        settings: The cutoffs.
        all_maps: Whether to keep the masks.

    Returns:
        The reading with `view`, `measurements`, `ratio_lines`, `masks` and `warnings`.
    """
    primary = select_primary_frontal(frontals)
    mirrored = (Diagnostic(each.name, _MIRRORED_WARNING) for each in frontals if each.is_mirrored(settings))
    reading = replace(
        reading, view=primary.classify_view(settings), warnings=(*reading.warnings, *map(str, mirrored))
    )
    if all_maps:
        masks = {
            name: project_to_source(name, primary.name, mask, primary.transform)
            for name, mask in primary.masks.items()
        }
        reading = replace(reading, masks=masks)
    if primary.masks and (
        measured := measure_ratio(primary.masks["lungs"], primary.masks["heart"], settings)
    ):
        heart, thorax = (_map_line(line, primary.transform) for line in (measured.heart, measured.thorax))
        lines = RatioLines(primary.name, heart, thorax)
        reading = replace(reading, measurements=Measurements(measured.ratio), ratio_lines=lines)
    return reading


def _add_location(
    name: str, finding: Finding, grid: NDArray[np.float32], frontal: EncodedFrontal, config: ChestConfig
) -> Finding:
    if name not in config.localization or not frontal.masks:
        return finding
    if (statistics := measure_map(grid, frontal.masks["lungs"])) is None:
        return finding
    is_side_known = not frontal.is_mirrored(config.geometry)
    return locate_finding(
        finding, statistics, config.localization[name], frontal.transform, is_side_known=is_side_known
    )


def _map_line(line: Line, transform: ImageTransform) -> Line:
    start, end = transform.map_points_to_source(line).clip(0, 1).round(4).tolist()
    return (start[0], start[1]), (end[0], end[1])
