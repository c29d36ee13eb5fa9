import pytest

from wetread.language.labeler import Attributes, label


@pytest.mark.parametrize(
    ("text", "observation", "expected"),
    [
        ("Large right pneumothorax.", "Pneumothorax", ("right", None, "severe")),
        ("Tiny left apical pneumothorax.", "Pneumothorax", ("left", "upper", "mild")),
        ("The effusion on the left is moderate.", "Pleural Effusion", ("left", None, "moderate")),
        ("Small left and large right effusions.", "Pleural Effusion", ("bilateral", None, "severe")),
        ("No left effusion. Small right effusion.", "Pleural Effusion", ("right", None, "mild")),
        ("Left effusion. Right effusion.", "Pleural Effusion", ("bilateral", None, None)),
        ("Right effusion with left basal atelectasis.", "Pleural Effusion", ("right", None, None)),
        ("Right effusion and left basal atelectasis.", "Atelectasis", ("left", "lower", None)),
        ("Opacity in the right upper lobe and a left effusion.", "Lung Opacity", ("right", "upper", None)),
        ("Opacity in the right upper lobe and a left effusion.", "Pleural Effusion", ("left", None, None)),
        ("Mild bibasilar atelectasis.", "Atelectasis", ("bilateral", "lower", "mild")),
        ("RML opacity, likely pneumonia.", "Pneumonia", ("right", "middle", None)),
        ("Atelectasis or scarring at the left base.", "Atelectasis", ("left", "lower", None)),
        ("Nodules in the upper and lower lobes.", "Lung Lesion", (None, None, None)),
        ("Mild cardiomegaly, left effusion.", "Pleural Effusion", ("left", None, None)),
        ("Mild cardiomegaly, left effusion.", "Cardiomegaly", (None, None, "mild")),
        ("The heart is markedly enlarged.", "Cardiomegaly", (None, None, "severe")),
        ("The heart is large.", "Cardiomegaly", (None, None, None)),
        ("Left effusion, the right lung is clear.", "Pleural Effusion", ("left", None, None)),
        ("Left effusion, larger than on the right.", "Pleural Effusion", ("bilateral", None, None)),
        ("Left pneumothorax shifting the trachea to the right.", "Pneumothorax", ("left", None, None)),
    ],
)
def test_label_extracts_attributes(text, observation, expected):
    result = label(text)[observation]
    assert (result.side, result.zone, result.severity) == expected


def test_label_lists_attributes_of_each_positive_mention():
    labels = label("Small left effusion. Possible right effusion. No right pneumothorax.")
    assert labels["Pleural Effusion"].attributes == (Attributes("left", None, "mild"), Attributes("right"))
    assert labels["Pneumothorax"].attributes == ()
