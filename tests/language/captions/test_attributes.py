import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.language.captions.anatomy import REGION_PATTERNS, can_share_figure, learn_region_masks
from wetread.language.captions.attributes import ATTRIBUTES, NO_VALUE, compose_brief_caption, mine_attributes


@pytest.mark.parametrize(
    ("caption", "attribute", "expected"),
    [
        ("CT angiography of the neck", "modality", {"CT"}),
        ("Fused PET/CT image", "modality", {"PET"}),
        ("T2-weighted gradient echo image", "modality", {"MRI"}),
        ("Radiographic appearance", "modality", None),
        ("Necrosis of the femoral head (arrow head)", "region", {"lower limb"}),
        ("Mass in the head of the pancreas", "region", {"abdomen"}),
        ("MRI of the thoracic spine", "region", {"spine"}),
        ("Liver metastasis of breast cancer", "region", {"abdomen"}),
        ("Stone in the renal pelvis and gall bladder", "region", {"abdomen"}),
        ("CT of the abdomen and pelvis", "region", {"abdomen", "pelvis"}),
        ("Coronal MRI of an extra-axial mass near the sagittal sinus", "plane", {"coronal"}),
        ("Sagittal ultrasound", "plane", None),
        ("CT without intravenous contrast", "contrast", {"unenhanced"}),
        ("CT in the lung window", "contrast", {NO_VALUE}),
        ("T2 FLAIR image", "sequence", {"FLAIR"}),
        ("Lateral chest radiograph", "projection", {"lateral"}),
        ("Ultrasound of the thyroid", "doppler", {NO_VALUE}),
        ("A cyst", "doppler", None),
        ("", "annotation", None),
    ],
)
def test_mine_attributes_on_examples(caption, attribute, expected):
    assert mine_attributes(caption).get(attribute) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            {"modality": "CT", "region": "abdomen", "plane": "axial", "contrast": "contrast-enhanced"},
            "Axial contrast-enhanced CT of the abdomen.",
        ),
        (
            {"modality": "Ultrasound", "doppler": "Doppler", "annotation": "arrow"},
            "Doppler ultrasound, with an arrow.",
        ),
        ({"modality": "X-ray", "region": "breast"}, "Mammogram."),
        ({"modality": "X-ray", "region": "head", "projection": "panoramic"}, "Panoramic dental X-ray."),
        ({"region": "spine"}, "Radiology image of the spine."),
        ({}, "Radiology image."),
    ],
)
def test_compose_brief_caption_on_examples(values, expected):
    assert compose_brief_caption(values) == expected


@given(st.data())
def test_brief_caption_states_exactly_its_attributes(data):
    values = {"modality": data.draw(st.sampled_from(["CT", "MRI", "Ultrasound", "Angiogram", "PET"]))}
    for name, definition in ATTRIBUTES.items():
        if name != "modality" and definition.applies_to(values["modality"]):
            values[name] = data.draw(st.sampled_from([NO_VALUE, *definition.values]))
    stated = {name: value for name, value in values.items() if value != NO_VALUE}
    mined = mine_attributes(compose_brief_caption(stated))
    assert {name: found for name, found in mined.items() if found != {NO_VALUE}} == {
        name: {value} for name, value in stated.items()
    }


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ([], True),
        (["chest", "abdomen", "pelvis"], True),
        (["spine", "abdomen"], True),
        (["head", "lower limb"], False),
        (["head", "spine", "pelvis"], False),
        (["spine", "lower limb"], False),
    ],
)
def test_can_share_figure_requires_adjacent_regions(regions, expected):
    assert can_share_figure(regions) is expected


def test_region_masks_confine_specific_words_only():
    common, knee, brain, unseen = learn_region_masks(
        [[0, 1]] * 10 + [[0, 2]] * 10 + [[0, 1]],
        [frozenset({"lower limb"})] * 10 + [frozenset({"head"})] * 11,
        4,
    )
    bits = {region: 1 << index for index, region in enumerate(REGION_PATTERNS)}
    assert (common, knee, brain) == (bits["lower limb"] | bits["head"], bits["lower limb"], bits["head"])
    assert unseen == sum(bits.values())
