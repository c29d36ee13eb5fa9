"""The inputs of the training runs that earlier releases left in `tests/training/`. Never regenerate those.

`released.tar.xz` is from commit 0e366b2, and `released_figures.tar.xz` from commit b6073fe. In each,
`finished/` is the model of a complete run, and `stopped.checkpoints/` is from a run that was interrupted
while its decoder trained.
"""

import os

import PIL.Image

from support.training.chest_data import REPORTS, draw_chest

CHEST_RECIPE = """
epochs = 20
batch_size = 4
learning_rate = 0.01
encoder = { pretrained = false, size = 42, width = 8, heads = 2, blocks = 1 }
head = { folds = 2, width = 8 }
writer = { width = 16, heads = 2, layers = 1, feed_forward = 16, regions = 1, epochs = 40, batch_size = 8 }
"""
FIGURE_RECIPE = """
task = "figure"
epochs = 20
batch_size = 8
learning_rate = 0.02
encoder = { pretrained = false, size = 42, width = 8, heads = 2, blocks = 1 }
concepts = { width = 16, dropout = 0, grouped = true, words = 10 }
captions = { conditioned = "names", min_count = 1 }
writer = { width = 16, heads = 2, layers = 1, feed_forward = 16, regions = 1, max_tokens = 16, dropout = 0 }
"""


def write_chest_inputs(directory, chest_pixels):
    """Write `tiny.toml`, `data.csv` and `boxes.csv`, with the file sizes and times of the stored run."""
    rows = []
    for number in range(28):
        PIL.Image.fromarray(draw_chest(chest_pixels, number)).save(path := directory / f"{number}.bmp")
        os.utime(path, (1_700_000_000, 1_700_000_000))
        rows.append(f"{path.name},{'train' if number < 24 else 'val'},PA,{REPORTS[number % 2]}")
    (directory / "data.csv").write_text("\n".join(["path,split,view,report", *rows]))
    boxes = ["", "Pleural Effusion 0.6 0.5 0.9 0.8", "", "Pleural Effusion 0.6 0.5 0.9 0.8;Edema 0 0 1 1"]
    boxed_rows = [f"{row},{boxes[number % 4]}" for number, row in enumerate(rows)]
    (directory / "boxes.csv").write_text("\n".join(["path,split,view,report,boxes", *boxed_rows]))
    (directory / "tiny.toml").write_text(CHEST_RECIPE)
