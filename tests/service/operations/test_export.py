"""Exports are training data sets, and the archive is de-identified."""

import csv
import io
import zipfile

import numpy as np
import PIL.Image
import pydicom
import pytest
from PIL.PngImagePlugin import PngInfo
from support.serving.service import add_drafted_study, create_image, sign_study

from wetread.datasets import read_dataset
from wetread.datasets.targets import get_label_states
from wetread.imaging import load_image
from wetread.observations import State
from wetread.service.operations.deidentification import redact_text
from wetread.service.operations.export import export_archive, export_table
from wetread.service.storage.store import Store
from wetread.service.storage.studies.headers import ImageHeader
from wetread.service.storage.study import StudyKind


def open_archive(store):
    return zipfile.ZipFile(io.BytesIO(b"".join(export_archive(store, StudyKind.CHEST))))


@pytest.mark.parametrize("export_format", ["csv", "zip"])
def test_export_is_data_set_of_signed_text(store, tmp_path, export_format):
    text = {"findings": '- Small left effusion, "new".\n- Cardiomegaly.', "impression": "=1+1"}
    for study_uid, status in {"1.1": "ok", "1.2": "ok", "1.3": "refused"}.items():
        add_drafted_study(
            store, create_image(study_uid, PatientID="MRN42", PatientName="Quux"), status=status
        )
        sign_study(store, study_uid, "=cmd()", text)
    add_drafted_study(store, create_image("1.4"))
    sign_study(store, add_drafted_study(store, create_image("1.5")))
    add_drafted_study(store, create_image("1.5", 2))  # the signer has not seen this image

    table_path = tmp_path / "export" / "reviewed.csv"
    table_path.parent.mkdir()
    if export_format == "zip":
        open_archive(store).extractall(table_path.parent)
    else:
        table_path.write_text("".join(export_table(store, StudyKind.CHEST)), newline="")
    first, second = read_dataset(table_path).examples
    assert first.patient == second.patient and first.id != second.id
    expected_pixels = load_image(store.get_study("1.1").images[0].path).pixels
    assert np.array_equal(load_image(first.images[0].path).pixels, expected_pixels)
    assert get_label_states(first)["Pleural Effusion"] is State.PRESENT
    cells = [cell for row in csv.reader(io.StringIO(table_path.read_text())) for cell in row]
    assert not any(cell.startswith(("=", "-")) or "MRN42" in cell or "Quux" in cell for cell in cells)


def test_export_pseudonyms_depend_on_store_key(tmp_path):
    def export_pseudonym(directory_name):
        with Store(tmp_path / directory_name) as store:
            sign_study(store, add_drafted_study(store, create_image(PatientID="42")))
            return next(csv.DictReader(export_table(store, StudyKind.CHEST)))["patient"]

    assert export_pseudonym("a") == export_pseudonym("a") != export_pseudonym("b")


def test_export_does_not_merge_unidentified_patients(store):
    for study_uid in ("1.1", "1.2"):
        image = create_image(study_uid, PatientID="UNKNOWN", PatientName="Anonymous")
        sign_study(store, add_drafted_study(store, image))
    assert len({row["patient"] for row in csv.DictReader(export_table(store, StudyKind.CHEST))}) == 2


def test_archive_contains_no_identifier(store):
    study_uid, reference, region = "1.2.840.77123", pydicom.Dataset(), pydicom.Dataset()
    reference.ReferencedSOPInstanceUID = f"{study_uid}.1"
    region.CodeMeaning, region.PersonName = "Chest", "Secret^Nested"
    dataset = pydicom.dcmread(io.BytesIO(create_image(study_uid, SourceImageSequence=[reference])))
    dataset.AnatomicRegionSequence = [region]
    for keyword in (
        "PatientName",
        "PatientID",
        "AccessionNumber",
        "InstitutionName",
        "StationName",
        "ImageComments",
    ):
        setattr(dataset, keyword, f"Secret{keyword[:9]}")
    dataset.StudyDate = dataset.ContentDate = dataset.PatientBirthDate = "20240315"
    dataset.private_block(0x0011, "Vendor", create=True).add_new(1, "LO", "Secret private")
    dataset.add_new(0x60003000, "OB", b"Secret overlay")
    dataset.preamble, dataset.file_meta.SourceApplicationEntityTitle = b"Secret".ljust(128), "Secret"
    dataset.save_as(dicom_stream := io.BytesIO())
    (png_info := PngInfo()).add_text("Author", "Secret")
    PIL.Image.new("L", (8, 8)).save(png_stream := io.BytesIO(), "PNG", pnginfo=png_info)
    text = {
        "findings": "SecretPatientNa (SecretPatientID) has an effusion since 15/03/2024. Secretan was told."
    }
    sign_study(store, add_drafted_study(store, dicom_stream.getvalue()), "Secretan", text)
    sign_study(store, add_drafted_study(store, png_stream.getvalue()))
    sign_study(store, add_drafted_study(store, create_image("1.9", BurnedInAnnotation="YES")))

    archive = open_archive(store)
    dicom_name, png_name, *table_names = archive.namelist()
    content = b" ".join(name.encode() + archive.read(name) for name in archive.namelist())
    assert [
        value for value in (b"Secret", b"20240315", b"/2024", study_uid.encode()) if value in content
    ] == []
    assert (png_name[-4:], table_names) == (".png", ["reviewed.csv", "excluded.csv"])
    assert b"burned-in" in archive.read("excluded.csv") and b"has an effusion" in content
    exported = pydicom.dcmread(io.BytesIO(archive.read(dicom_name)))
    assert (exported.PatientIdentityRemoved, exported.PixelData) == ("YES", dataset.PixelData)
    assert exported.DeidentificationMethodCodeSequence[0].CodeValue == "113100"
    assert exported.SourceImageSequence[0].ReferencedSOPInstanceUID == exported.SOPInstanceUID
    assert exported.file_meta.MediaStorageSOPInstanceUID == exported.SOPInstanceUID
    assert exported.AnatomicRegionSequence[0].CodeMeaning == "Chest"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NUNEZ, josé, ID ab-12.", "#, #, ID #."),
        ("No pneumothorax.", None),
        ("Compared with 2024-03-15, 3.5.24, 15 March 2024 and Mar 5th.", "Compared with #, #, # and #."),
        ("Called Dr. Quux on 555 123 4567.", "Called # on #."),
        ("A small 2.5 x 3.1 cm nodule at T4-5 may be new. Ratio 0.52.", None),
        ("The 5th and 6th ribs, marginally displaced by 12 mm.", None),
    ],
)
def test_redact_text_removes_only_identifiers(text, expected):
    header = ImageHeader(patient_name="Núñez^José^No", patient_id="AB-12")
    assert redact_text(text, [header], []).replace("[removed]", "#") == (expected or text)
