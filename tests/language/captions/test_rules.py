"""Cleaning captions, their vocabulary, and the caption rules."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.language.captions.concepts import CT, MODALITIES, MRI, ULTRASOUND, X_RAY, find_named_modalities
from wetread.language.captions.rules import build_fallback_caption, satisfies_caption_rules
from wetread.language.captions.text import (
    UNKNOWN_TOKEN_ID,
    CaptionVocabulary,
    extract_observable_caption,
    is_observable_word,
)
from wetread.language.vocabulary import split_words


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A 61-year-old man with cough. CT shows a nodule", "CT shows a nodule."),
        ("MRI in a 4-month-old girl shows a 2.5 x 3 cm cyst (a).", "MRI shows a cyst."),
        ("T2-weighted 3D image of a mass measuring 12 mm.", "T2-weighted 3D image of a mass."),
        ("Radiograph taken two years later showing union.", "Radiograph showing union."),
        ("The angle was 28°. Seen in March.", ""),
    ],
)
def test_extract_observable_caption_removes_unobservable_details(caption, expected):
    assert extract_observable_caption(caption, 30) == expected


@given(
    st.lists(st.sampled_from(split_words("A 5 cm woman her mass CT ( ) . , of 3-year-old é in"))) | st.text()
)
def test_extract_observable_caption_is_observable_and_bounded(pieces):
    words = split_words(extract_observable_caption(" ".join(pieces), 12))
    assert all(map(is_observable_word, words)) and len(words) <= 12


def test_vocabulary_keeps_usual_case_and_drops_rare_words():
    captions = [
        "Chest X-ray of Smith.",
        "Chest X-ray and CT.",
        "X-ray, then a ct or CT of the Chest",
        "CT chest",
    ]
    vocabulary = CaptionVocabulary.from_captions(captions, 2, 100)
    assert vocabulary.decode(vocabulary.encode("CHEST x-ray of ct.")) == "chest X-ray of CT."
    assert vocabulary.encode("Smith")[1] == UNKNOWN_TOKEN_ID and vocabulary.find_word_ids("Smith.") == []


@pytest.mark.parametrize(
    ("caption", "modality", "is_allowed"),
    [
        ("Computed tomography of the abdomen showing a mass in the liver (arrow).", CT, True),
        ("Axial T1-weighted MRI of the brain. There is a cyst.", MRI, True),
        ("Axial image of the liver.", None, True),
        ("Axial image of the liver.", CT, False),
        ("Axial MRI of the liver.", CT, False),
        ("Axial T2-weighted CT scan.", CT, False),
        ("PET/CT scan of the chest.", CT, False),
        ("Ultrasound of the liver and the liver.", ULTRASOUND, False),
        ("Chest X-ray showing a mass in the left.", X_RAY, False),
        ("Chest X-ray of a woman.", X_RAY, False),
        ("Chest X-ray showing a 3 cm mass.", X_RAY, False),
        ("Chest X-ray after two weeks.", X_RAY, False),
        ("Chest X-ray showing a mass in the.", X_RAY, False),
        ("Chest X-ray showing a mass (arrow.", X_RAY, False),
        ("Chest X-ray showing a mass", X_RAY, False),
    ],
)
def test_satisfies_caption_rules_on_examples(caption, modality, is_allowed):
    assert satisfies_caption_rules(caption, modality) is is_allowed


@pytest.mark.parametrize("modality", [*MODALITIES, None])
def test_fallback_caption_satisfies_rules(modality):
    caption = build_fallback_caption(modality)
    assert satisfies_caption_rules(caption, modality) and find_named_modalities(caption) == {modality} - {
        None
    }
