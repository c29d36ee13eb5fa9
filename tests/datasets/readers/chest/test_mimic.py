"""MIMIC-CXR and MIMIC-CXR-JPG, with invented reports in the set's format."""

import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.datasets import read_dataset
from wetread.datasets.readers.chest.mimic_reports import extract_sections
from wetread.errors import InputError
from wetread.observations import OBSERVATIONS, State

PREAMBLE = "      FINAL REPORT\n EXAMINATION:  CHEST (PA AND LAT)\n \n INDICATION:  ___F, r/o pneumonia\n \n "
ROWS = [
    ("a-1", 51, 101, "train"),
    ("a-2", 51, 101, "train"),
    ("b-1", 52, 102, "validate"),
    ("c-1", 53, 103, "test"),
    ("d-1", 54, 103, "test"),
]
REPORTS = {
    "files/p10/p101/s51.txt": PREAMBLE
    + "FINDINGS: \n \n The heart is\n large.\n \n IMPRESSION: \n \n Cardiomegaly.\n",
    "files/p10/p102/s52.txt": PREAMBLE + "IMPRESSION:  Normal.\n",
    "files/p10/p103/s53.txt": PREAMBLE + "FINDINGS:  Clear.\n",
    "files/p10/p103/s54.txt": PREAMBLE + "COMPARISON: None.\n",
}
SPLIT = "dicom_id,study_id,subject_id,split\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
JPG = {
    "mimic-cxr-2.0.0-split.csv.gz": SPLIT,
    "mimic-cxr-2.0.0-metadata.csv.gz": "dicom_id,subject_id,study_id,ViewPosition,"
    "ViewCodeSequence_CodeMeaning\n"
    "a-1,101,51,PA,postero-anterior\na-2,101,51,LL,\nb-1,102,52,,antero-posterior\nc-1,103,53,LAO,\n",
    "mimic-cxr-2.0.0-chexpert.csv": f"subject_id,study_id,{','.join(sorted(OBSERVATIONS))}\n"
    f"101,51,-1.0,1.0{',' * 12}\n",
}


def list_image_paths(suffix):
    return [f"files/p10/p{patient}/s{study}/{image}{suffix}" for image, study, patient, _ in ROWS]


@pytest.mark.parametrize("zipped", [False, True])
def test_read_mimic_jpg_release_with_reports(write_tree, zipped):
    directory = write_tree(JPG if zipped else JPG | REPORTS, list_image_paths(".jpg"))
    if zipped:
        with zipfile.ZipFile(directory / "mimic-cxr-reports.zip", "w") as archive:
            for name, text in REPORTS.items():
                archive.writestr(name, text)
    dataset = read_dataset(directory)
    assert [
        (example.id, example.patient, example.split, example.findings, example.impression)
        for example in dataset.examples
    ] == [
        ("51", "101", "train", "The heart is large.", "Cardiomegaly."),
        ("52", "102", "val", None, "Normal."),
        ("53", "103", "test", "Clear.", None),
    ]
    assert [image.view for example in dataset.examples for image in example.images] == [
        "frontal",
        "lateral",
        "frontal",
        None,
    ]
    assert dataset.examples[0].labels == dict.fromkeys(OBSERVATIONS, State.ABSENT) | {
        "Atelectasis": State.UNCERTAIN,
        "Cardiomegaly": State.PRESENT,
    }
    assert dataset.corpus == ("The heart is large.",)
    assert dataset.notes == (
        "Studies left out because their report has neither findings nor impression: 1 (54)",
    )


def test_read_mimic_jpg_release_without_reports(write_tree):
    dataset = read_dataset(write_tree(JPG, list_image_paths(".jpg")))
    assert ([example.findings for example in dataset.examples], len(dataset.examples[0].labels)) == (
        [None] * 4,
        14,
    )
    assert "mimic-cxr-reports.zip: 4" in dataset.notes[0]


def test_read_mimic_dicom_release_uses_added_split(write_tree):
    lines = (
        f"{patient},{study},{image},{path}\n"
        for (image, study, patient, _), path in zip(ROWS, list_image_paths(".dcm"), strict=True)
    )
    directory = write_tree(
        REPORTS | {"cxr-record-list.csv.gz": "subject_id,study_id,dicom_id,path\n" + "".join(lines)},
        list_image_paths(".dcm"),
    )
    dataset = read_dataset(directory)
    assert [(example.id, len(example.images), example.labels) for example in dataset.examples] == [
        ("51", 2, {}),
        ("52", 1, {}),
        ("53", 1, {}),
    ]
    assert "seeded" in dataset.notes[-1]
    dataset = read_dataset(write_tree({"mimic-cxr-2.0.0-split.csv": SPLIT}))
    assert [example.split for example in dataset.examples] == ["train", "val", "test"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("e-1,51.0,101,test", 'the study "51" is in both train and test'),
        ("e-1,55,101,test", 'the patient "101" is in both train and test'),
        ("e-1,55,105,holdout", 'line 7: unknown split "holdout"'),
    ],
)
def test_read_mimic_rejects_invalid_split(write_tree, row, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write_tree({"mimic-cxr-2.0.0-split.csv": SPLIT + row}, list_image_paths(".jpg")))


@pytest.mark.parametrize(
    ("report", "findings", "impression"),
    [
        (" WET READ: ___\n IMPRESSION: Old.\n" + PREAMBLE + "IMPRESSION: New.", "", "New."),
        (PREAMBLE + "CHEST, TWO VIEWS:  Clear.\n \n CONCLUSION:  Normal.", "Clear.", "Normal."),
        (" FINAL REPORT\n CHEST RADIOGRAPH: ___\n \n HISTORY: Cough.\n \n FINDINGS: Clear.", "Clear.", ""),
        (
            PREAMBLE + "FINDINGS:\n LUNGS: Clear.\n CHEST WALL: Intact.",
            "LUNGS: Clear. CHEST WALL: Intact.",
            "",
        ),
        (PREAMBLE + "IMPRESSION: Mass.\n \n RECOMMENDATION(S): CT.\n \n NOTIFICATION: Called.", "", "Mass."),
        (PREAMBLE + "FINDINGS AND IMPRESSION: Clear.", "", "Clear."),
        (PREAMBLE + "FINDNGS: Clear.\r\n IMPRESSON: Normal.", "Clear.", "Normal."),
        (PREAMBLE + "FINDINGS\n Clear.\n \n IMPRESSION\n Normal.", "Clear.", "Normal."),
        ("Findings: Clear. Comparison: None. Impression: Normal.", "Clear.", "Normal."),
        ("FINDINGS: NO EFFUSION IMPRESSION: NORMAL", "NO EFFUSION", "NORMAL"),
        (PREAMBLE + "FINDINGS: As on the\n CT STUDY: a mass.", "As on the CT STUDY: a mass.", ""),
        (PREAMBLE + "COMPARISON: None.\n \n Clear.\n \n No edema.\n", "Clear. No edema.", ""),
        (PREAMBLE + "Text under\n no heading.\n", "Text under no heading.", ""),
        (PREAMBLE + "FINDINGS: \n \n IMPRESSION: \n", "", ""),
    ],
)
def test_extract_sections_finds_headings(report, findings, impression):
    assert extract_sections(report) == (findings, impression)


SENTENCES = st.lists(st.from_regex(r"[a-z]{1,9}[.,:]?", fullmatch=True), min_size=1)


@given(SENTENCES, SENTENCES, st.sampled_from([" ", "\n ", "\r\n ", "\n \n "]))
def test_extract_sections_ignores_line_wrapping(findings, impression, separator):
    report = PREAMBLE + separator.join(["FINDINGS:", *findings, "IMPRESSION:", *impression])
    assert extract_sections(report) == (" ".join(findings), " ".join(impression))
