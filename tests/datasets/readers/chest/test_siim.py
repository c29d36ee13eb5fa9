"""SIIM-ACR Pneumothorax Segmentation."""

import numpy as np
import pytest
from support.dicom_factory import create_dicom, create_pixels, save_dicom

from wetread.datasets import read_dataset
from wetread.errors import InputError


def test_read_siim_decodes_relative_runs_by_column(write_tree):
    table = "ImageId, EncodedPixels\n1.2, 1026 3 1021 2\n1.2, 7 1\n1.3, -1\n"
    directory = write_tree({"train-rle.csv": table}, ["dicom-images-train/1.3.dcm"])
    dataset = create_dicom(create_pixels(), PatientAge="044Y", PatientSex="F", ViewPosition="AP")
    save_dicom(dataset, directory / "dicom-images-train/study/series/1.2.dcm")
    positive, negative = read_dataset(directory).examples
    mask = positive.images[0].decode_mask("Pneumothorax")
    assert mask.shape == (1024, 1024)
    assert np.argwhere(mask).tolist() == [[2, 1], [2, 2], [3, 1], [3, 2], [4, 1], [7, 0]]
    assert (positive.age, positive.sex, positive.position) == (44, "F", "AP")
    assert (positive.labels, negative.labels) == ({"Pneumothorax": "present"}, {"Pneumothorax": "absent"})
    assert negative.images[0].decode_mask("Pneumothorax") is None


@pytest.mark.parametrize("runs", ["", "5", "5 x", "1048576 1"])
def test_read_siim_rejects_invalid_runs(write_tree, runs):
    with pytest.raises(InputError, match="line 2: EncodedPixels"):
        read_dataset(write_tree({"train-rle.csv": f"ImageId,EncodedPixels\n1.2,{runs}\n"}))
