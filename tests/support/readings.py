"""A chest reading with every optional field set, for the tests of the output formats."""

import numpy as np

from wetread.observations import OBSERVATIONS, State
from wetread.records.base import ModelIdentity, Status
from wetread.records.chest import (
    Finding,
    Laterality,
    Level,
    Location,
    Measurements,
    Priority,
    RatioLines,
    Reading,
    Report,
    Size,
    Zone,
)
from wetread.records.heatmaps import HeatMap

MODEL = ModelIdentity("fabricated", "1")


def create_heatmap(finding, row, column, image="a.png"):
    """Return an 8 x 8 heat map with one hot cell."""
    grid = np.zeros((8, 8), np.float32)
    grid[row, column] = 1
    return HeatMap(finding, image, grid)


def create_located_reading(image="a.png", **fields):
    """Return a reading with a left upper pneumothorax and a possible mass, which implies a lung lesion."""
    location = Location(Laterality.LEFT, Zone.UPPER, (0.6, 0.1, 0.8, 0.3))
    defaults = {
        "id": "1.2.3",
        "images": (image,),
        "status": Status.OK,
        "model": MODEL,
        "view": "AP",
        "findings": dict.fromkeys(OBSERVATIONS, Finding(0.01, State.ABSENT))
        | {
            "Pneumothorax": Finding(0.81, State.PRESENT, location, Size.SMALL),
            "Lung Lesion": Finding(0.3, State.UNCERTAIN),
            "Edema": Finding(0.11, State.INDETERMINATE),
        },
        "other_findings": {
            "Mass": Finding(0.3, State.UNCERTAIN, Location(Laterality.RIGHT)),
            "Scoliosis": Finding(0.02, State.ABSENT),
        },
        "measurements": Measurements(0.52),
        "report": Report("Lungs: Possible right mass.\nPleura: Small left pneumothorax.", "Pneumothorax."),
        "priority": Priority(Level.URGENT, 0.9, ("Pneumothorax",)),
        "warnings": ("b.png: a second frontal image was not read",),
        "heatmaps": (
            create_heatmap("Pneumothorax", 1, 5, image),
            create_heatmap("Lung Lesion", 4, 2, image),
            create_heatmap("Mass", 4, 2, image),
        ),
        "ratio_lines": RatioLines(image, ((0.35, 0.75), (0.77, 0.75)), ((0.1, 0.85), (0.9, 0.85))),
    }
    return Reading(**defaults | fields)


def drop_empty_values(value):
    """Remove nulls and empty containers, which Parquet and JSON records represent differently."""
    if isinstance(value, list):
        return [drop_empty_values(item) for item in value]
    if isinstance(value, dict):
        return {key: drop_empty_values(item) for key, item in value.items() if item not in (None, {}, [])}
    return value
