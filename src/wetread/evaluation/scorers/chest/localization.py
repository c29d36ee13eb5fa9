"""Score each finding's side, zone, size and heat map against boxes, masks and Open-i's manual codes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wetread.datasets import Example
from wetread.evaluation.results import Scores, Table
from wetread.evaluation.scorers.baselines import Cohort, Systems
from wetread.evaluation.scorers.chest.anatomy import MASK_THRESHOLD, ORGAN_LABELS
from wetread.evaluation.scorers.chest.outcomes import Outcome, count_cases, score_outcomes
from wetread.metrics.localization import (
    Mask,
    compute_bounding_box,
    find_side,
    find_zone,
    is_point_in_mask,
    rasterize_box,
)
from wetread.observations import OBSERVATIONS, OPACITIES, OTHER_FINDINGS
from wetread.records.chest import Laterality, Location, Reading
from wetread.records.heatmaps import Box

RASTER_SIZE = 256
# The built-in findings that have a side and a zone, and those that have only a side. Own labels have both.
FOCAL_FINDINGS = frozenset({"Lung Opacity", *OPACITIES, "Mass", "Nodule", "Calcified Granuloma"}) - {"Edema"}
LATERAL_FINDINGS = frozenset({"Pneumothorax", "Pleural Effusion", "Pleural Other", "Elevated Hemidiaphragm"})
SIZES = {"small": "small", "mild": "small", "moderate": "moderate", "large": "large", "severe": "large"}
PEAK_METRIC = "peak in annotation"
METRICS = ("side stated", "side correct", "zone stated", "zone correct", "size correct", PEAK_METRIC)
METHOD = {
    "stated": "of the true one-sided cases for a side, and of the true focal cases for a zone; a finding "
    "that the system misses is not stated",
    "correct": "of the true cases in which the system states it",
    "references": "Open-i's codes, or else the boxes and masks: a region is on each side of the midline that "
    "has 20% of it, and in the third of the lungs' height that has its centroid; the system's lung mask "
    "gives the midline and the thirds",
    PEAK_METRIC: "of all annotated cases, whether or not the system calls the finding",
    "averaging": "a metric without a finding's name is averaged within each study, then over studies",
    "constant": "the one point that lies in the most annotations of each finding",
}


@dataclass(frozen=True)
class _Annotation:
    """The boxes and masks of one finding on one image."""

    image: str
    regions: Sequence[Mask]


@dataclass(frozen=True)
class _ReferenceLocation:
    side: str | None = None
    zones: frozenset[str] = frozenset()
    sizes: frozenset[str] = frozenset()


def measure_localization(example: Example, reading: Reading) -> Outcome:
    """Compare a reading with the annotations and manual codes of `example`, where it has them."""
    annotations = _rasterize_annotations(example)
    lung_box = _find_lung_box(reading) if annotations else None
    locations = {
        name: _locate_regions(annotation.regions, lung_box) for name, annotation in annotations.items()
    }
    outcomes = {
        name: _compare_location(name, location, reading)
        for name, location in (locations | _read_coded_locations(example)).items()
    }
    heatmaps = {heatmap.finding: heatmap for heatmap in reading.heatmaps}
    for name, annotation in annotations.items():
        if name not in heatmaps:
            outcomes[name][PEAK_METRIC] = None
        elif heatmaps[name].image == annotation.image:
            is_hit = is_point_in_mask(heatmaps[name].peak, np.any(annotation.regions, axis=0))
            outcomes[name][PEAK_METRIC] = float(is_hit)

    outcome = {f"{metric}, {name}": value for name in outcomes for metric, value in outcomes[name].items()}
    for metric in METRICS:
        if values := [metrics[metric] for metrics in outcomes.values() if metric in metrics]:
            has_output = any(value is not None for value in values)
            outcome[metric] = fmean(value or 0.0 for value in values) if has_output else None
    return outcome


def score_localization(systems: Systems[Outcome], examples: Sequence[Example], cohort: Cohort) -> Scores:
    """Average the outcomes of `measure_localization` on `examples`, with one table row for each finding."""
    result = score_outcomes(systems, cohort, METHOD)
    finding_metrics = frozenset(result.scores) - set(METRICS)
    names = sorted({name.partition(", ")[2] for name in finding_metrics})
    fixed_point_scores = _score_fixed_points(examples)

    def build_table(metrics: Sequence[str]) -> Table:
        table = {}
        for name in names:
            row: dict[str, float] = {}
            for metric in metrics:
                row[f"{metric} cases"] = count_cases(systems.first, f"{metric}, {name}")
                row[metric] = result.scores.get(f"{metric}, {name}", math.nan)
            if any(f"{metric}, {name}" in result.scores for metric in metrics):
                table[name] = row
        return table

    tables = {
        "sides": build_table(("side stated", "side correct")),
        "zones": build_table(("zone stated", "zone correct")),
        "sizes": build_table(("size correct",)),
        "heat maps": {
            name: {**row, "fixed point": fixed_point_scores[name]}
            for name, row in build_table((PEAK_METRIC,)).items()
        },
    }
    return replace(
        result,
        constant_baseline={
            f"{PEAK_METRIC}, {name}": fixed_point_scores[name] for name in tables["heat maps"]
        },
        counts={},
        tables={title: table for title, table in tables.items() if table},
        secondary_metrics=finding_metrics,
    )


def _compare_location(name: str, expected: _ReferenceLocation, reading: Reading) -> dict[str, float | None]:
    is_focal = name in FOCAL_FINDINGS or name not in (*OBSERVATIONS, *OTHER_FINDINGS)
    if not is_focal and name not in LATERAL_FINDINGS:
        return {}
    finding = reading.all_findings.get(name)
    predicted = (finding and finding.location) or Location()
    outcome: dict[str, float | None] = {}
    if expected.side in (Laterality.LEFT, Laterality.RIGHT):
        outcome["side stated"] = float(predicted.side is not None)
    if expected.side and predicted.side:
        outcome["side correct"] = float(predicted.side == expected.side)
    if expected.zones and is_focal:
        outcome["zone stated"] = float(predicted.zone is not None)
    if expected.zones and predicted.zone:
        outcome["zone correct"] = float(predicted.zone in expected.zones)
    if expected.sizes and finding and finding.size:
        outcome["size correct"] = float(finding.size in expected.sizes)
    return outcome


def _rasterize_annotations(example: Example) -> dict[str, _Annotation]:
    """Return each finding's regions on the first image that has any."""
    annotations: dict[str, _Annotation] = {}
    for image in example.images:
        regions = defaultdict(list)
        for marked in image.boxes:
            for name in filter(None, (marked.finding, marked.subtype)):
                regions[name].append(rasterize_box(marked.box, RASTER_SIZE))
        masks = [mask for mask in image.masks if mask.label not in ORGAN_LABELS.values()]
        for mask in masks:  # a mask is more exact than a box, and replaces it
            regions[mask.label] = []
        for mask in masks:
            regions[mask.label].append(_resize_mask(mask.decode()))
        for name, finding_regions in regions.items():
            if non_empty := [region for region in finding_regions if region.any()]:
                annotations.setdefault(name, _Annotation(str(image.path), non_empty))
    return annotations


def _resize_mask(mask: Mask) -> Mask:
    """Resize `mask` to the raster. A region that is smaller than a raster pixel keeps one."""
    image = PIL.Image.fromarray(mask.astype(np.float32))
    coverage = np.asarray(image.resize((RASTER_SIZE, RASTER_SIZE), PIL.Image.Resampling.BOX))
    resized: Mask = (coverage > 0) & (coverage >= min(MASK_THRESHOLD, coverage.max()))
    return resized


def _find_lung_box(reading: Reading) -> Box | None:
    lungs = reading.masks.get("lungs")
    return compute_bounding_box(lungs.over(RASTER_SIZE, RASTER_SIZE) > MASK_THRESHOLD) if lungs else None


def _locate_regions(regions: Sequence[Mask], lung_box: Box | None) -> _ReferenceLocation:
    """Without a lung mask, the image stands in for the lungs."""
    lung_box = lung_box or (0, 0, 1, 1)
    left, _, right, _ = lung_box
    zones = frozenset(find_zone(region, lung_box) for region in regions)
    return _ReferenceLocation(find_side(regions, (left + right) / 2), zones)


def _read_coded_locations(example: Example) -> dict[str, _ReferenceLocation]:
    locations = {}
    for name in dict.fromkeys(name for code in example.codes for name in code.findings):
        codes = [code for code in example.codes if name in code.findings]
        sides = {code.side for code in codes if code.side}
        locations[name] = _ReferenceLocation(
            side=Laterality.BILATERAL if len(sides) > 1 else next(iter(sides), None),
            zones=frozenset(code.zone for code in codes if code.zone),
            sizes=frozenset(SIZES[code.severity] for code in codes if code.severity in SIZES),
        )
    return locations


def _score_fixed_points(examples: Sequence[Example]) -> Mapping[str, float]:
    """Return, for each finding, the largest fraction of its annotations that contain one point."""
    hit_counts: dict[str, NDArray[np.int32]] = defaultdict(
        lambda: np.zeros((RASTER_SIZE, RASTER_SIZE), np.int32)
    )
    case_counts = defaultdict[str, int](int)
    for example in examples:
        for name, annotation in _rasterize_annotations(example).items():
            hit_counts[name] += np.any(annotation.regions, axis=0)
            case_counts[name] += 1
    return {name: float(hit_counts[name].max() / count) for name, count in case_counts.items()}
