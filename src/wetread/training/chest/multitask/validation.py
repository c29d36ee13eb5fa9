"""Run an exported multitask model on held-out images, and validate its maps, sides and zones."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wetread.inference.backends.onnx_runtime import open_graph
from wetread.inference.chest.config import LocalizationSettings
from wetread.inference.chest.findings import compute_sigmoid
from wetread.inference.chest.localization import MapStatistics, classify_side, classify_zone, measure_map
from wetread.inference.model_directory import ENCODER_FILE
from wetread.records.heatmaps import resize_grid
from wetread.training.chest.multitask.augmentation import render_crops
from wetread.training.chest.multitask.training_set import MultitaskTrainingSet
from wetread.training.engine.distributed import map_across_ranks
from wetread.training.engine.run import TrainingRun
from wetread.utils.parallel import map_in_threads

# A qualifier is stated only at a cutoff at which this fraction of at least MIN_STATED_COUNT cases was right.
MIN_SIDE_ACCURACY = 0.94
MIN_BILATERAL_ACCURACY = 0.85
MIN_ZONE_ACCURACY = 0.83
MIN_STATED_COUNT = 10
SIDE_CUTOFFS = (0.8, 0.85, 0.9, 0.95, 0.99)
BILATERAL_CUTOFFS = (0.3, 0.35, 0.4, 0.45)
ZONE_CUTOFFS = (0.6, 0.7, 0.8, 0.9, 0.97)
MIN_PEAK_ACCURACY = 0.5  # for a box to be reported
# The cutoffs that give a reference region its side and zone.
REFERENCE_SETTINGS = LocalizationSettings(side_from=0.85, bilateral_from=0.15, zone_from=0.0)
CHUNK_SIZE = 32


@dataclass(frozen=True)
class MapCase:
    """One finding's map on one held-out image, beside the region where the finding is.

    Attributes:
        predicted: The statistics of the map.
        expected: The statistics of the region.
        is_peak_inside: Whether the map's peak is in the region; None if the region is only a side or a zone.
        has_zone: Whether the region says in which zone the finding is.
    """

    predicted: MapStatistics
    expected: MapStatistics
    is_peak_inside: bool | None
    has_zone: bool


@dataclass(frozen=True)
class LocalizationResult:
    """One finding's cutoffs, and how they did on the held-out images.

    Attributes:
        settings: The cutoffs.
        case_count: The number of images with a region.
        peaks: For each image with a box or a mask, whether the map's peak is inside.
        sides: For each image where one side was stated, whether it is right.
        zones: For each image where a zone was stated, whether it is right.
    """

    settings: LocalizationSettings
    case_count: int
    peaks: list[bool]
    sides: list[bool]
    zones: list[bool]


def predict_held_out(
    run: TrainingRun, model_directory: Path, training_set: MultitaskTrainingSet, rows: Sequence[int]
) -> tuple[NDArray[np.float32], dict[str, list[tuple[int, MapCase]]]]:
    """Run the exported graph, whose int8 arithmetic is what inference uses.

    Args:
        run: The training run.
        model_directory: The directory with the exported graph.
        training_set: The images and their regions.
        rows: The held-out rows.

    Returns:
        The logits [rows, labels]; and for each label its cases, each with its index in `rows`.
    """
    graph, size = open_graph(model_directory / ENCODER_FILE), run.recipe.encoder.size

    def predict_row(row: int) -> tuple[NDArray[np.float32], dict[str, MapCase | None]]:
        pixels = render_crops(training_set.images[row, None], training_set.crops[row, None], size)
        outputs = graph.run_named({"pixels": pixels.round().byte().cpu().numpy()})
        lungs = compute_sigmoid(outputs["masks"][0, 0]).astype(np.float32)
        cases = {
            label: _measure_case(training_set, region_index, label_map, lungs)
            for label, region_index, label_map in zip(
                training_set.labels,
                training_set.region_indices[row].tolist(),
                outputs["maps"][0],
                strict=True,
            )
            if region_index
        }
        return outputs["logits"][0], cases

    logits, cases_by_label = [], defaultdict(list)
    with run.progress.track_task("held-out images", len(rows)) as advance:
        results = map_across_ranks(lambda shard: map_in_threads(predict_row, shard), rows, CHUNK_SIZE)
        for index, (row_logits, cases) in enumerate(results):
            logits.append(row_logits)
            for label, case in cases.items():
                if case is not None:
                    cases_by_label[label].append((index, case))
            advance()
    return np.stack(logits), cases_by_label


def _measure_case(
    training_set: MultitaskTrainingSet,
    region_index: int,
    label_map: NDArray[np.float32],
    lungs: NDArray[np.float32],
) -> MapCase | None:
    region = training_set.regions[region_index].float().cpu().numpy()
    predicted, expected = measure_map(label_map, lungs), measure_map(region, lungs)
    if predicted is None or expected is None:
        return None
    if not training_set.is_region_outlined[region_index]:
        return MapCase(predicted, expected, None, has_zone=not region.any(axis=1).all())
    peak = resize_grid(label_map, *region.shape).argmax()
    return MapCase(predicted, expected, bool(region.flat[peak] > 0), has_zone=True)


def fit_localization(cases: Sequence[MapCase]) -> LocalizationResult:
    """Choose the lowest cutoffs at which one finding's side and zone are right often enough in `cases`."""

    def check_sides(settings: LocalizationSettings) -> list[bool]:
        pairs = [
            (classify_side(case.predicted, settings), classify_side(case.expected, REFERENCE_SETTINGS))
            for case in cases
        ]
        return [predicted is expected for predicted, expected in pairs if predicted]

    def check_zones(settings: LocalizationSettings) -> list[bool]:
        pairs = [
            (classify_zone(case.predicted, settings), classify_zone(case.expected, REFERENCE_SETTINGS))
            for case in cases
            if case.has_zone
        ]
        return [predicted is expected for predicted, expected in pairs if predicted]

    side_from, sides = _select_cutoff("side_from", SIDE_CUTOFFS, check_sides, MIN_SIDE_ACCURACY)
    bilateral_from, _ = _select_cutoff(
        "bilateral_from", BILATERAL_CUTOFFS, check_sides, MIN_BILATERAL_ACCURACY
    )
    zone_from, zones = _select_cutoff("zone_from", ZONE_CUTOFFS, check_zones, MIN_ZONE_ACCURACY)
    peaks = [case.is_peak_inside for case in cases if case.is_peak_inside is not None]
    settings = LocalizationSettings(
        side_from=side_from,
        bilateral_from=bilateral_from,
        zone_from=zone_from,
        box=_is_accurate(peaks, MIN_PEAK_ACCURACY),
    )
    return LocalizationResult(settings, len(cases), peaks, sides, zones)


def select_localized(results: Mapping[str, LocalizationResult]) -> dict[str, LocalizationSettings]:
    """Return the cutoffs of each finding that has at least one validated qualifier."""
    return {
        label: result.settings
        for label, result in results.items()
        if result.settings != LocalizationSettings(box=False)
    }


def _select_cutoff(
    name: str,
    cutoffs: Sequence[float],
    check: Callable[[LocalizationSettings], list[bool]],
    min_accuracy: float,
) -> tuple[float | None, list[bool]]:
    """Return the first value of the setting `name` that is accurate enough, and its outcomes."""
    for cutoff in cutoffs:
        outcomes = check(LocalizationSettings.model_validate({name: cutoff}))
        if _is_accurate(outcomes, min_accuracy):
            return cutoff, outcomes
    return None, []


def _is_accurate(outcomes: Sequence[bool], min_accuracy: float) -> bool:
    return len(outcomes) >= MIN_STATED_COUNT and sum(outcomes) >= min_accuracy * len(outcomes)
