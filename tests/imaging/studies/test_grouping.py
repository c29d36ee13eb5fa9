"""Grouping files into studies."""

import os
from pathlib import Path

import imagecodecs
import pytest
from pydicom import uid
from support.dicom_factory import create_dicom, create_non_image, create_pixels, save_dicom
from support.image_assertions import get_load_error

from wetread.errors import InputError
from wetread.imaging import Study, find_studies, key_image
from wetread.imaging.studies.grouping import check_single_study


def write_pngs(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(imagecodecs.png_encode(create_pixels()))


def write_dicom(name, study):
    return save_dicom(create_dicom(create_pixels(), StudyInstanceUID=study), Path(name))


def list_study_ids(*paths):
    return [study.id for study in find_studies(paths)]


def test_find_studies_groups_dicom_by_uid():
    write_pngs("a/z.png", "a/deep/er/胸 1.png")
    for name, study in [("a/2.DCM", "1.2"), ("a/1", "1.1"), ("b/x.png", "1.2"), ("b/no-uid", "")]:
        write_dicom(name, study)
    assert list(find_studies(["./a/", Path("b")])) == [
        Study("./a/deep/er/胸 1.png", ("./a/deep/er/胸 1.png",)),
        Study("./a/z.png", ("./a/z.png",)),
        Study("b/no-uid", ("b/no-uid",)),
        Study("1.1", ("./a/1",)),
        Study("1.2", ("./a/2.DCM", "b/x.png")),
    ]


def test_find_studies_yields_single_images_lazily():
    write_pngs("a/1.png", "a/2.png")
    studies = find_studies("a")
    assert next(studies).id == "a/1.png"
    write_dicom("a/2.png", "1.2")
    assert next(studies).id == "1.2"


def test_find_studies_takes_each_file_once():
    write_pngs("a/b/x.png")
    Path("a/b/loop").symlink_to("..")
    Path("a/y.png").symlink_to("b/x.png")
    assert list_study_ids("a", "a", "a/b", "a/b/../b/x.png") == ["a/b/x.png"]
    assert list_study_ids("a/y.png", "a/b", "a") == ["a/y.png"]


def test_find_studies_skips_system_files_and_non_images_unless_named():
    write_pngs("a/.DS_Store", "a/._x.png", "a/Thumbs.db", "a/Desktop.ini", "a/__MACOSX/x.png", "a/x.png")
    save_dicom(create_non_image(uid.ComprehensiveSRStorage), Path("a/report"))
    save_dicom(create_non_image(uid.GrayscaleSoftcopyPresentationStateStorage), Path("a/state"))
    index = create_non_image(uid.MediaStorageDirectoryStorage)
    index.file_meta.MediaStorageSOPClassUID = index.pop("SOPClassUID").value  # as in a real DICOMDIR
    save_dicom(index, Path("a/DICOMDIR"))
    Path("a/empty").mkdir()
    assert list_study_ids("a") == ["a/x.png"]
    assert list_study_ids("a", "a/report", "a/DICOMDIR") == ["a/x.png", "a/report", "a/DICOMDIR"]
    assert "Media Storage Directory" in get_load_error("a/DICOMDIR")


def test_find_studies_keeps_truncated_image():
    write_pngs("a/x.png")
    path = write_dicom("a/cut", "1.1")
    data = path.read_bytes()
    for length in range(len(data) - create_pixels().size + 10):
        path.write_bytes(data[:length])
        assert sorted(study.images for study in find_studies("a")) == [("a/cut",), ("a/x.png",)], length


def test_find_studies_reports_unreadable_paths():
    write_pngs("system_files/Thumbs.db", "a/x.png")
    Path("empty").mkdir()
    Path("a/notes.txt").write_text("notes")
    Path("a/self").symlink_to("self")
    os.mkfifo("a/pipe")
    expected = {
        "a/notes.txt": "not an image",
        "a/pipe": "not a regular file",
        "a/self": "symbolic links",
        "missing": "no such file",
        "empty": "no image",
        "system_files": "no image",
    }
    found = list_study_ids("a/x.png", "a", "missing", "empty", "system_files", "empty")
    assert found == ["a/x.png", *expected]
    for path, expected_message in expected.items():
        assert expected_message in get_load_error(path)


def test_find_studies_reports_unlistable_directory(monkeypatch):
    write_pngs("a/locked/x.png", "a/y.png")
    scandir = os.scandir

    def raise_for_locked(path):  # file modes do not hold for root
        if path == "a/locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", raise_for_locked)
        assert list_study_ids("a") == ["a/locked", "a/y.png"]
        assert list_study_ids("a/locked") == ["a/locked"]
        assert get_load_error("a/locked") == "permission denied"


def test_key_image_rejects_two_studies():
    images = tuple(str(write_dicom(name, study)) for name, study in [("a", "1.1"), ("b", ""), ("c", "1.2")])
    assert key_image(Study("x", images[:2])) in images
    with pytest.raises(InputError, match="c: has another Study Instance UID than a"):
        key_image(Study("x", images))


def test_find_studies_keeps_image_without_pixels_in_study():
    write_dicom("a/whole", "1.1")
    truncated = write_dicom("a/cut", "1.1")
    truncated.write_bytes(truncated.read_bytes()[: -create_pixels().size - 12])
    assert list(find_studies("a")) == [Study("1.1", ("a/cut", "a/whole"))]


def test_find_studies_skips_partial_results():
    write_pngs("a/x.png", "a/x.png:Zone.Identifier", "a/@eaDir/x.png", "a/out.csv.wetread-partial")
    assert list_study_ids("a") == ["a/x.png"]


@pytest.mark.parametrize(
    "tags",
    [
        {"syntax": uid.DeflatedExplicitVRLittleEndian},
        {"syntax": uid.ExplicitVRBigEndian},
        {"ICCProfile": bytes(2**16)},
        {"ReferencedStudySequence": [create_non_image(uid.BasicTextSRStorage)]},
    ],
    ids=["deflated", "big-endian", "long", "nested-uid"],
)
def test_find_studies_reads_uid_from_any_header(tags):
    save_dicom(create_dicom(create_pixels(), StudyInstanceUID="1.2", **tags), Path("a"))
    assert list_study_ids("a") == ["1.2"]


def test_find_studies_skips_private_non_image():
    write_dicom("a/image", "1.1")
    save_dicom(create_non_image("1.3.12.2.1107.5.9.1"), Path("a/private"))
    assert list(find_studies("a")) == [Study("1.1", ("a/image",))]


def test_check_single_study_rejects_two_patients_without_naming_them():
    first, second = (
        create_dicom(create_pixels(), StudyInstanceUID="1.1", PatientID="UNKNOWN", PatientName=name)
        for name in ("Example^Alma", "Fictive^Boris")
    )
    check_single_study(Study("1.1", (first, first)))
    with pytest.raises(InputError, match=r"another patient .*differ in Patient's Name") as caught:
        check_single_study(Study("1.1", (first, second)))
    assert "Alma" not in str(caught.value) and "Boris" not in str(caught.value)
