"""A multitask chest model whose outputs are given constants, for tests of what is derived from them."""

import numpy as np
import onnx

import wetread
from wetread.inference.chest.calibration import Calibration
from wetread.inference.chest.config import ChestConfig, LocalizationSettings
from wetread.inference.model_directory import write_config
from wetread.observations import NO_FINDING, OBSERVATIONS, URGENT
from wetread.recipes.recipe import Recipe

LABELS = (*OBSERVATIONS, "Mass", "Nodule", "Scoliosis", "Tuberculosis")
LOCALIZATION = LocalizationSettings(
    side_from=0.8, bilateral_from=0.35, zone_from=0.6, single_from=0.9, multiple_from=0.3, small_below=0.1
)
CALIBRATION = {
    name: Calibration(
        assessed=True,
        absent_below=0.02,
        uncertain_from=0.1 if name == "Pneumothorax" else 0.2,
        present_from=0.8 if name == NO_FINDING else 0.5,
        urgent_from={"Pneumothorax": 0.1, "Tuberculosis": 0.3}.get(name, 0.5 if name in URGENT else None),
    )
    for name in LABELS
}


def build_logits(probabilities):
    """Return the logits of a normal study, except for the given probabilities by label."""
    values = np.array([probabilities.get(name, 0.95 if name == NO_FINDING else 0.001) for name in LABELS])
    return np.log(values / (1 - values))


def draw_ellipse(x, y, radius_x, radius_y, size=64):
    rows, columns = (np.indices((size, size)) + 0.5) / size
    return (((columns - x) / radius_x) ** 2 + ((rows - y) / radius_y) ** 2 <= 1).astype(np.float32)


def build_masks(heart_width=0.4):
    """Return the masks of lungs that span x from 0.1 to 0.9 and y from 0.1 to 0.9, and of a heart."""
    heart = draw_ellipse(0.53, 0.68, heart_width / 2, 0.15)
    lungs = np.maximum(draw_ellipse(0.27, 0.5, 0.17, 0.4), draw_ellipse(0.73, 0.5, 0.17, 0.4))
    return lungs * (1 - heart), heart


def build_map(*cells):
    """Return a 16 x 16 map with equal mass in each (row, column) of `cells`."""
    grid = np.zeros((16, 16), np.float32)
    for cell in cells:
        grid[cell] = 1 / len(cells)
    return grid


def create_model(directory, probabilities=None, *, cells=((3, 4),), attributes=(-5, -5, 50), **load_options):
    """Write and load a model. Only its embedding, the mean of each row of pixels, depends on the image."""
    constants = {
        "logits": build_logits(probabilities or {}),
        "maps": np.stack([build_map(*cells)] * len(LABELS)),
        "masks": 20 * np.stack(build_masks()) - 10,
        "attributes": np.array(attributes),
    }
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 17]>
        g (uint8[1, 56, 56] pixels) => (
            float[1, {len(LABELS)}] logits, float[1, ?, 16, 16] maps, float[1, 2, 64, 64] masks,
            float[1, 3] attributes, float[1, 56] embedding
        ) {{
            {" ".join(f"{name} = Identity({name}_value)" for name in constants)}
            values = Cast<to = 1>(pixels)
            embedding = ReduceMean<axes = [2], keepdims = 0>(values)
        }}""")
    for name, value in constants.items():
        graph.graph.initializer.append(
            onnx.numpy_helper.from_array(value[None].astype(np.float32), f"{name}_value")
        )
    directory.mkdir(exist_ok=True)
    onnx.save(graph, directory / "encoder.onnx")
    recipe = {
        "name": "synthetic",
        "task": "report",
        "encoder": {"size": 56, "crop": "lungs"},
        "head": {"kind": "multitask"},
        "writer": {"kind": "composer"},
    }
    config = ChestConfig(
        recipe=Recipe.model_validate(recipe),
        version="0",
        calibration=CALIBRATION,
        mapped=["Pneumothorax", "Lung Lesion"],
        localization={"Pneumothorax": LOCALIZATION},
    )
    write_config(directory, config)
    return wetread.load(directory, **load_options)
