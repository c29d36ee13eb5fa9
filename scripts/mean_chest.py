"""Build the chest crop's template: the mean 32 x 32 rank image of aligned frontal training images.

    python scripts/mean_chest.py iu-xray/ nih/

Every model with `encoder.crop = "chest"` depends on the result, so a new one needs a new name for the crop.
"""

import sys

import numpy as np

from wetread.datasets import read_dataset
from wetread.imaging import load_image
from wetread.imaging.transforms import chest_crop
from wetread.imaging.transforms.preprocess import preprocess_image

EXAMPLE_STRIDE = 8
IMAGE_SIZE = 192
ALIGNMENT_ITERATIONS = 3


def load_rank_images(dataset_paths):
    """Return the rank images of the frontal views of a subsample of the data sets' training examples."""
    examples = [example for path in dataset_paths for example in read_dataset(path).split("train")]
    return [
        chest_crop.compute_rank_image(
            preprocess_image(load_image(image.path).pixels, IMAGE_SIZE).astype(np.float32)
        )
        for example in examples[::EXAMPLE_STRIDE]
        for image in example.images
        if image.view == "frontal"
    ]


def resample_region(image, extents):
    """Resample the region `extents` of `image` to the template's size."""
    column_weights, row_weights = chest_crop.build_interpolation_matrices(extents)
    return row_weights @ image @ column_weights.T


def compute_template(images):
    """Alternate between averaging the chest regions of `images` and aligning each region to the average."""
    template = np.mean([resample_region(image, chest_crop.PRIOR_EXTENTS) for image in images], axis=0)
    for _ in range(ALIGNMENT_ITERATIONS):
        regions = [
            resample_region(image, chest_crop.estimate_extents(image, template)[0]) for image in images
        ]
        template = np.mean(regions, axis=0)
    return template


if __name__ == "__main__":
    np.save(chest_crop.TEMPLATE_PATH, compute_template(load_rank_images(sys.argv[1:])))
