"""A finding's side, zone, box, size and multiplicity, from its map and the lung mask.

The maps and masks are those of the model's input: upright, with the patient's right on the left.
"""

from dataclasses import dataclass, replace

import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import NDArray

from wetread.imaging.transforms.affine import ImageTransform, warp_affine
from wetread.inference.chest.config import LocalizationSettings
from wetread.records.chest import Finding, Laterality, Location, Multiplicity, Size, Zone
from wetread.records.heatmaps import Box, HeatMap, Polygon, compute_polygon_area, resize_grid, trace_outlines

Grid = NDArray[np.float32]

_RESOLUTION = 64
_NOISE_FLOOR = 0.1  # values below this fraction of a map's maximum carry no mass
_EXTENT_QUANTILES = (0.01, 0.99)
_MIDLINE_RANGE = (0.42, 0.58)  # the crop is centered on the chest, even where one lung is opaque
_MIN_LUNG_AREA = 0.05
_BOX_DIGITS = 3


@dataclass(frozen=True)
class MapStatistics:
    """How a map's mass is distributed. `LocalizationSettings` holds the cutoffs for these values.

    Attributes:
        right_fraction: The fraction on the patient's right.
        zone_fractions: The fractions in the upper, middle and lower zones.
        outlines: The outline of each region, the one with the most mass first.
        main_region_fraction: That region's fraction of the mass of all regions.
        relative_area: The regions' area, as a fraction of the lungs' area.
        midline: The x of the midline.
    """

    right_fraction: float
    zone_fractions: tuple[float, ...]
    outlines: tuple[Polygon, ...]
    main_region_fraction: float
    relative_area: float
    midline: float


def measure_map(grid: Grid, lungs: Grid) -> MapStatistics | None:
    """Measure a finding's map against the lungs.

    Args:
        grid: The map, at any scale and resolution.
        lungs: The probability of lung at each position, at any resolution.

    Returns:
        The statistics, or None if the map or the mask is empty.
    """
    is_lung = resize_grid(lungs, _RESOLUTION, _RESOLUTION) > 0.5
    outlines = trace_outlines(grid)
    if is_lung.mean() < _MIN_LUNG_AREA or not outlines:
        return None
    mass = resize_grid(grid, _RESOLUTION, _RESOLUTION)
    mass = np.where(mass >= _NOISE_FLOOR * mass.max(), mass, 0)
    mass /= mass.sum()
    centers = (np.arange(_RESOLUTION) + 0.5) / _RESOLUTION
    lung_rows, lung_columns = np.nonzero(is_lung)
    midline = float(np.clip(np.quantile(centers[lung_columns], _EXTENT_QUANTILES).mean(), *_MIDLINE_RANGE))
    top, bottom = np.quantile(centers[lung_rows], _EXTENT_QUANTILES)
    row_zones = np.digitize(centers, np.linspace(top, bottom, len(Zone) + 1)[1:-1])
    region_masses = np.array([mass[_rasterize_polygon(outline)].sum() for outline in outlines])
    return MapStatistics(
        right_fraction=float(mass[:, centers < midline].sum()),
        zone_fractions=tuple(np.bincount(row_zones, mass.sum(axis=1), len(Zone)).tolist()),
        outlines=tuple(outlines[index] for index in np.argsort(-region_masses, kind="stable")),
        main_region_fraction=float(region_masses.max() / max(region_masses.sum(), 1e-9)),
        relative_area=sum(map(compute_polygon_area, outlines)) / float(is_lung.mean()),
        midline=midline,
    )


def classify_side(statistics: MapStatistics, settings: LocalizationSettings) -> Laterality | None:
    """Return the patient's side, or None if no cutoff of `settings` is reached."""
    right, left = statistics.right_fraction, 1 - statistics.right_fraction
    if _is_at_least(max(right, left), settings.side_from):
        return Laterality.RIGHT if right > left else Laterality.LEFT
    return Laterality.BILATERAL if _is_at_least(min(right, left), settings.bilateral_from) else None


def classify_zone(statistics: MapStatistics, settings: LocalizationSettings) -> Zone | None:
    """Return the zone with the most mass, or None if it has less than `settings.zone_from`."""
    fraction, zone = max(zip(statistics.zone_fractions, Zone, strict=True))
    return zone if _is_at_least(fraction, settings.zone_from) else None


def classify_size(statistics: MapStatistics, settings: LocalizationSettings) -> Size | None:
    """Return the size, or None if the area is in no range of `settings`."""
    area = statistics.relative_area
    if settings.small_below is not None and area < settings.small_below:
        return Size.SMALL
    if settings.moderate_range and settings.moderate_range[0] <= area < settings.moderate_range[1]:
        return Size.MODERATE
    return Size.LARGE if _is_at_least(area, settings.large_from) else None


def classify_multiplicity(statistics: MapStatistics, settings: LocalizationSettings) -> Multiplicity | None:
    """Return single or multiple, or None if no cutoff of `settings` is reached."""
    if _is_at_least(1 - statistics.main_region_fraction, settings.multiple_from):
        return Multiplicity.MULTIPLE
    is_bilateral = classify_side(statistics, settings) is Laterality.BILATERAL
    if _is_at_least(statistics.main_region_fraction, settings.single_from) and not is_bilateral:
        return Multiplicity.SINGLE
    return None


def locate_finding(
    finding: Finding,
    statistics: MapStatistics,
    settings: LocalizationSettings,
    transform: ImageTransform,
    *,
    is_side_known: bool = True,
) -> Finding:
    """Add the qualifiers that reach their cutoffs to a finding.

    Args:
        finding: A present or uncertain finding.
        statistics: The result of `measure_map` for its map.
        settings: Its cutoffs.
        transform: Maps the model's input to the source image.
        is_side_known: False if the image may be mirrored. No side is then named.

    Returns:
        The finding with its location, size and multiplicity.
    """
    side = classify_side(statistics, settings)
    multiplicity = classify_multiplicity(statistics, settings)
    if side is Laterality.BILATERAL:
        outlines = statistics.outlines
    else:
        outlines = tuple(each for each in statistics.outlines if _is_on_side(each, side, statistics.midline))
        if multiplicity is not Multiplicity.MULTIPLE:
            outlines = outlines[:1]
    box = _compute_source_box(outlines, transform) if settings.box and outlines else None
    location = Location(side if is_side_known else None, classify_zone(statistics, settings), box)
    return replace(
        finding,
        location=None if location == Location() else location,
        size=classify_size(statistics, settings),
        multiplicity=multiplicity,
    )


def project_to_source(name: str, image: str, grid: Grid, transform: ImageTransform) -> HeatMap:
    """Resample a grid over the model's input as a heat map whose axes are those of the source image.

    Args:
        name: The finding or organ.
        image: The source image's name.
        grid: The values.
        transform: Maps the model's input to the source image.

    Returns:
        The heat map. Its box is the bounding box of the model's input.
    """
    corners = transform.map_points_to_source([(0, 0), (1, 0), (0, 1), (1, 1)])
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    box = (left, top, right, bottom)
    box_to_input = np.linalg.inv(transform.matrix) @ ImageTransform(transform.source_size).crop(box).matrix
    is_axis_aligned = np.isclose(box_to_input[0, :2], 0).any()
    size = len(grid) if is_axis_aligned else 2 * len(grid)  # a rotation needs finer cells
    return HeatMap(name, image, warp_affine(grid, box_to_input, (size, size), 0), box)


def _is_at_least(value: float, cutoff: float | None) -> bool:
    return cutoff is not None and value >= cutoff


def _is_on_side(outline: Polygon, side: Laterality | None, midline: float) -> bool:
    return side is None or bool(outline[:, 0].mean() < midline) == (side is Laterality.RIGHT)


def _rasterize_polygon(polygon: Polygon) -> NDArray[np.bool_]:
    canvas = PIL.Image.new("1", (_RESOLUTION, _RESOLUTION))
    PIL.ImageDraw.Draw(canvas).polygon((polygon * _RESOLUTION).ravel().tolist(), fill=1)
    return np.asarray(canvas)


def _compute_source_box(outlines: tuple[Polygon, ...], transform: ImageTransform) -> Box:
    points = transform.map_points_to_source(np.concatenate(outlines)).clip(0, 1).round(_BOX_DIGITS)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return left, top, right, bottom
