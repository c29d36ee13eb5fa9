"""Synthetic training images and reports, derived from the example chest X-ray."""

import numpy as np
import PIL.Image

REPORTS = (
    "The lungs appear clear. Heart size is unchanged and normal. No effusion or pneumothorax. XXXX spine.",
    "Stable small left pleural effusion. Heart size is normal. No pneumothorax is visible.",
)
TAGS = ("normal", "Pleural Effusion;Opacity")


def draw_chest(chest_pixels, index):
    """Return a noisy copy of `chest_pixels`, with an opacity at one lung base if `index` is odd."""
    pixels = np.array(PIL.Image.fromarray(chest_pixels).resize((160, 160)))
    pixels = (pixels * 0.95 + np.random.default_rng(index).uniform(0, 12, pixels.shape)).astype(np.uint8)
    if index % 2:
        pixels[85:130, 95:145] = 235
    return pixels
