"""Open-i's manual codes."""

import pytest

from wetread.datasets.readers.chest.mesh_codes import derive_other_findings, parse_code
from wetread.observations import OTHER_FINDINGS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Opacity/lung/base/left/mild", (("Lung Opacity",), "left", "lower", None, "mild")),
        (
            "Nodule/lung/lingula",
            (("Lung Lesion", "Nodule", "Lung Opacity"), "left", "middle", "lingula", None),
        ),
        ("Cicatrix/upper lobe/lower lobe/bilateral", ((), "bilateral", None, None, None)),
        ("Calcinosis/aorta, thoracic", (("Aortic Calcification",), None, None, None, None)),
        ("Mass/breast/right", ((), "right", None, None, None)),
    ],
)
def test_parse_code_extracts_findings_and_location(text, expected):
    code = parse_code(text)
    assert (code.findings, code.side, code.zone, code.lobe, code.severity) == expected


def test_derive_other_findings_treats_unmentioned_as_absent():
    labels = derive_other_findings([parse_code("Lung/hypoinflation")], "Intact sternal wires.")
    assert labels.keys() == set(OTHER_FINDINGS)
    assert {name for name, state in labels.items() if state.positive} == {"Low Lung Volumes", "Sternotomy"}


def test_derive_other_findings_masks_uncoded_study():
    assert derive_other_findings([parse_code("No Indexing")], " ") == {}
