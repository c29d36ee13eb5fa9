"""Converts readings to and from the JSON that the store keeps."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from wetread.records.base import BaseReading
from wetread.records.chest import RatioLines, Reading
from wetread.records.heatmaps import HeatMap

_GRID_DECIMALS = 3


def build_public_record(reading: BaseReading, names: Mapping[Path, str]) -> dict[str, Any]:
    """Return the JSON record of `reading`, with each stored path replaced by its sender's name in `names`.

    A PACS gives all slices of a series one name, so causes that then repeat are listed once.
    """
    renamed = reading.rename_images({str(path): name for path, name in names.items()})
    if renamed.errors:
        renamed = renamed.mark_failed(renamed.status, dict.fromkeys(renamed.errors))
    if isinstance(renamed, Reading):
        renamed = replace(renamed, warnings=tuple(dict.fromkeys(renamed.warnings)))
    return renamed.to_dict()


def serialize_reading(reading: BaseReading, names: Mapping[Path, str]) -> dict[str, Any]:
    """Return the record that the store keeps for `reading` of the images in `names`.

    It differs from the public record in three keys. `images` has the store's names of all the study's files,
    starting with those that were read. `heatmaps` has each map's file, and `drawings` the maps and lines.
    """
    file_names = dict.fromkeys(path.name for path in (*map(Path, reading.images), *names))
    record = build_public_record(reading, names) | {"images": list(file_names)}
    if isinstance(reading, Reading):
        reading = reading.rename_images({str(path): path.name for path in names})
        record["heatmaps"] = {heatmap.finding: heatmap.image for heatmap in reading.heatmaps}
        record["drawings"] = {
            "heatmaps": list(map(_serialize_heatmap, reading.heatmaps)),
            "ratio_lines": reading.ratio_lines and asdict(reading.ratio_lines),
        }
    return record


def deserialize_reading(
    record: Mapping[str, Any], drawings: Mapping[str, Any], names: Mapping[str, str]
) -> Reading:
    """Rebuild a chest reading, whose images are the values of `names`, keyed by stored file name."""
    heatmaps = (
        HeatMap(item["finding"], item["image"], np.array(item["grid"], np.float32), tuple(item["box"]))
        for item in drawings.get("heatmaps", ())
    )
    ratio_lines = None
    if lines := drawings.get("ratio_lines"):
        heart, thorax = ((tuple(start), tuple(end)) for start, end in (lines["heart"], lines["thorax"]))
        ratio_lines = RatioLines(lines["image"], heart, thorax)
    reading = replace(
        Reading.from_dict(record), images=tuple(names), heatmaps=tuple(heatmaps), ratio_lines=ratio_lines
    )
    return reading.rename_images(names)


def _serialize_heatmap(heatmap: HeatMap) -> dict[str, Any]:
    return {
        "finding": heatmap.finding,
        "image": heatmap.image,
        "box": list(map(float, heatmap.box)),
        "grid": heatmap.grid.astype(float).round(_GRID_DECIMALS).tolist(),
    }
