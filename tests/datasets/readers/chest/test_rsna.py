"""The RSNA Pneumonia Detection Challenge."""

from wetread.datasets import Marked, read_dataset


def test_read_rsna_labels_three_classes(write_tree):
    files = {
        "stage_2_train_labels.csv": "patientId,x,y,width,height,Target\n"
        "a,256.0,512.0,128.0,256.0,1\na,0,0,512,512,1\nb,,,,,0\nc,,,,,0\nNormal-1,,,,,0\n",
        "stage_2_detailed_class_info.csv": "patientId,class\nb,Normal\nc,No Lung Opacity / Not Normal\n",
    }
    images = [f"stage_2_train_images/{name}.png" for name in ("a", "b", "c", "Normal-1")]
    opacity, normal, other, renamed_normal = read_dataset(write_tree(files, images)).examples
    assert opacity.images[0].boxes == (
        Marked("Lung Opacity", (0.25, 0.5, 0.375, 0.75)),
        Marked("Lung Opacity", (0, 0, 0.5, 0.5)),
    )
    assert opacity.labels == {"No Finding": "absent", "Lung Opacity": "present"}
    assert (normal.labels["No Finding"], normal.labels["Pneumothorax"]) == ("present", "absent")
    assert "Support Devices" not in normal.labels
    assert (renamed_normal.labels, other.labels) == (normal.labels, {"Pneumonia": "absent"})
