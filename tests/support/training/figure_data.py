"""Synthetic figures of four kinds, which differ in their pattern."""

import csv
import os

import numpy as np
import PIL.Image

KINDS = (
    ("Axial CT shows a mass in the liver.", ("C0040405", "C0023884")),
    ("Sagittal T2-weighted MRI of the brain.", ("C0024485", "C0006104")),
    ("Chest X-ray of a 54-year-old woman showing an effusion (arrow).", ("C1306645", "C0817096")),
    ("Ultrasound showing a 3 cm cyst.", ("C0041618",)),
)


def draw_figure(number):
    """Return an image of the kind `number % 4`, with noise seeded by `number`."""
    rows, columns = np.mgrid[:64, :64]
    patterns = (
        rows // 7 % 2,
        columns // 7 % 2,
        (rows // 7 + columns // 7) % 2,
        np.hypot(rows - 32, columns - 32) < 16,
    )
    noise = np.random.default_rng(number).integers(0, 60, (64, 64))
    return (190 * patterns[number % 4] + noise).astype(np.uint8)


def write_figure_table(directory, suffix=".png"):
    """Write figures 0 to 31 for training, 32 to 39 for validation and 40 to 43 for testing."""
    with (directory / "table.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "split", "caption", "concepts"])
        for number in range(44):
            path = directory / f"{number}{suffix}"
            PIL.Image.fromarray(draw_figure(number)).save(path)
            os.utime(path, (1_700_000_000, 1_700_000_000))  # a run's fingerprint covers modification times
            caption, cuis = KINDS[number % 4]
            split = "train" if number < 32 else "val" if number < 40 else "test"
            writer.writerow([path.name, split, caption, ";".join(cuis)])
    return directory / "table.csv"
