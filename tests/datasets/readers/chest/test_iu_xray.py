"""IU X-ray, under each release's image names."""

import json
import tarfile

import pytest

from wetread.datasets import read_dataset
from wetread.errors import InputError
from wetread.observations import OBSERVATIONS, State

TABLES = {
    "indiana_reports.csv": "uid,Problems,findings,impression\n"
    "1,normal,Clear.,Normal.\n2,Cardiomegaly;Lung;Lung,Big heart.,\n3,normal,Extra.,\n4,normal,Lost.,\n",
    "indiana_projections.csv": "uid,filename,projection\n1,1_IM-1-1.dcm.png,Frontal\n"
    "1,1_IM-1-2.dcm.png,Lateral\n2,2_IM-2-1.dcm.png,Frontal\n3,3_IM-3-1.dcm.png,Frontal\n"
    "4,4_IM-4-1.dcm.png,Frontal\n",
}
IMAGES = ["a/CXR1_1_IM-1-1.png", "a/b/1_IM-1-2.dcm.png", "CXR2_IM-2-1.PNG", "images/3_IM-3-1.jpg"]
FIRST_ENTRY, SECOND_ENTRY = (
    {"id": "CXR1_IM-1", "report": "Clear."},
    {"id": "CXR2_IM-2", "report": "Big heart."},
)


def test_read_iu_xray_follows_annotation(write_tree):
    files = {
        "annotation.json": json.dumps({"train": [FIRST_ENTRY], "test": [SECOND_ENTRY]}),
        "reference/chexbert_labels.csv": f"Id,{','.join(OBSERVATIONS)}\nCXR2_IM-2,0.0,-1.0,1.0{',' * 11}\n",
    }
    directory = write_tree(TABLES | files, IMAGES)
    dataset = read_dataset(directory)
    first, second, third = dataset.examples
    assert [(example.id, example.split) for example in dataset.examples] == [
        ("CXR1_IM-1", "train"),
        ("CXR2_IM-2", "test"),
        ("CXR3", "train"),
    ]
    assert [(image.path, image.view) for image in first.images] == [
        (directory / IMAGES[0], "frontal"),
        (directory / IMAGES[1], "lateral"),
    ]
    assert (second.findings, second.impression, second.tags) == ("Big heart.", None, ("Cardiomegaly", "Lung"))
    assert (second.labels, third.reference) == ({"Sternotomy": State.ABSENT}, None)
    assert (
        list(second.reference.values())
        == [State.ABSENT, State.UNCERTAIN, State.PRESENT] + [State.ABSENT] * 11
    )
    assert (dataset.name, dataset.reference_name, dataset.corpus) == ("iu-xray", "CheXbert", ("Clear.",))
    assert dataset.notes == (
        "Listed images that are missing: 1 (4_IM-4-1.dcm.png)",
        "Studies left out because they have no image: 1 (CXR4)",
    )


def test_read_iu_xray_seeds_split_without_annotation(write_tree):
    directory = write_tree(TABLES, IMAGES)
    assert read_dataset(directory, seed=3) == read_dataset(directory, seed=3)
    assert {read_dataset(directory, seed).examples[0].split for seed in range(40)} == {"train", "val", "test"}


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        (
            json.dumps({"train": [FIRST_ENTRY], "val": [FIRST_ENTRY]}),
            'the study "CXR1_IM-1" is in both train and val',
        ),
        ('{"train": [', "is not JSON with the lists"),
        ("[]", "annotation.json: is not JSON with the lists"),
        ('{"train": [{"id": "CXR1"}]}', "train.0.report: Field required"),
        ('{"holdout": []}', 'it has a list "holdout"'),
        ('{"train": [{"id": "02aa804e-bde0", "report": "A."}]}', "is not a study of IU X-ray"),
    ],
)
def test_read_iu_xray_rejects_invalid_annotation(write_tree, annotation, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write_tree(TABLES | {"annotation.json": annotation}, IMAGES))


def test_read_iu_xray_real_set(shared_data, iu_xray):
    dataset = iu_xray
    published = json.loads((shared_data / "iu-xray" / "annotation.json").read_text())
    for split in ("val", "test"):
        studies = dataset.split(split)
        assert {example.id: example.findings for example in studies} == {
            entry["id"]: entry["report"] for entry in published[split]
        }
        assert all(len(example.reference) == 14 for example in studies)
    assert (len(dataset.split("test")), len(dataset.split("train")), len(dataset.corpus)) == (590, 2464, 2069)


def create_report_xml(uid, *images):
    return (
        f'<eCitation><uId id="CXR{uid}"/><Abstract><AbstractText Label="INDICATION">Cough</AbstractText>'
        '<AbstractText Label="FINDINGS">Heart &amp; lungs.</AbstractText><AbstractText Label="IMPRESSION"/>'
        "</Abstract><MeSH><major>Opacity/lung/base</major><automatic>mass</automatic></MeSH>"
        + "".join(f'<parentImage id="{image}"/>' for image in images)
        + "</eCitation>"
    )


@pytest.mark.parametrize("is_archived", [False, True])
def test_read_iu_xray_open_i_release(write_tree, is_archived):
    files = {
        "ecgen-radiology/1.xml": create_report_xml(1, "CXR1_1_IM-1-1", "CXR1_1_IM-1-2"),
        "ecgen-radiology/9.xml": create_report_xml(9),
    }
    directory = write_tree(files, ["CXR1_1_IM-1-1.png", "1/1_IM-1-2.dcm"])
    if is_archived:
        with tarfile.open(directory / "NLMCXR_reports.tgz", "w:gz") as archive:
            for name in files:
                archive.add(directory / name, name)
                (directory / name).unlink()
    dataset = read_dataset(directory)
    (first,) = dataset.examples
    assert (first.id, first.findings, first.impression, first.tags) == (
        "CXR1",
        "Heart & lungs.",
        None,
        ("Opacity",),
    )
    assert [image.path.name for image in first.images] == ["CXR1_1_IM-1-1.png", "1_IM-1-2.dcm"]
    assert dataset.notes == ("Reports left out because the set lists no image for them: 1 (CXR9)",)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("1.xml", "<a>", "is not XML"),
        ("1.xml", "<a/>", "not an Open-i report"),
        ("NLMCXR_reports.tgz", "x", "damaged"),
    ],
)
def test_read_iu_xray_rejects_invalid_xml(write_tree, name, text, cause):
    with pytest.raises(InputError, match=f"{name}: is .*{cause.removeprefix('is ')}"):
        read_dataset(write_tree({name: text}))


@pytest.mark.parametrize("tables", [{}, TABLES])
def test_read_iu_xray_r2gen_release(write_tree, tables):
    first, second = (
        entry | {"image_path": [f"{entry['id']}/{n}.png" for n in (0, 1)]}
        for entry in (FIRST_ENTRY, SECOND_ENTRY)
    )
    images = [f"images/{name}" for name in first["image_path"] + second["image_path"]]
    directory = write_tree(
        tables | {"annotation.json": json.dumps({"train": [first], "val": [], "test": [second]})}, images
    )
    dataset = read_dataset(directory)
    assert [(example.id, example.split, example.findings) for example in dataset.examples] == [
        ("CXR1_IM-1", "train", "Clear."),
        ("CXR2_IM-2", "test", "Big heart."),
    ]
    assert [image.path for example in dataset.examples for image in example.images] == [
        directory / name for name in images
    ]


@pytest.mark.parametrize("files", [["NLMCXR_reports.tgz", "annotation.json"], ["annotation.json"]])
def test_read_iu_xray_real_releases_agree(shared_data, iu_xray, tmp_path, files):
    for name in (*files, "images"):
        (tmp_path / name).symlink_to(shared_data / "iu-xray" / name)

    def summarize_test_split(dataset):
        return {
            example.id: (
                example.findings,
                sorted(image.path.name for image in example.images),
                len(files) > 1 and (example.impression, example.tags, example.codes),
            )
            for example in dataset.split("test")
        }

    assert summarize_test_split(read_dataset(tmp_path)) == summarize_test_split(iu_xray)
