"""Duplicates, corrections, moves and rejections never lose an image or join two patients."""

import io

import numpy as np
import pytest
from pydicom import Dataset, dcmwrite
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, KeyObjectSelectionDocumentStorage
from support.serving.service import (
    REVIEW_TEXT,
    add_drafted_study,
    create_image,
    list_image_files,
    list_study_ids,
    read_waiting_studies,
    sign_study,
)

from wetread.formats.fhir import diagnostic_report
from wetread.service.errors import ConflictError
from wetread.service.storage.audit import AuditFilters
from wetread.service.storage.studies import changes
from wetread.service.storage.studies.triage import compute_flags

DIAGONAL_PIXELS = np.eye(32, dtype="uint8") * 255
PATIENT = {
    "PatientID": "P1",
    "PatientName": "Example^Alma",
    "PatientSex": "F",
    "PatientBirthDate": "19610412",
}
OTHER_PATIENT = {"PatientName": "Fictive^Boris", "PatientSex": "M", "PatientBirthDate": "19480923"}


def create_rejection_note(study_uid, *instance_uids):
    note, title = Dataset(), Dataset()
    title.CodeValue, title.CodingSchemeDesignator = "113037", "DCM"
    note.SOPClassUID, note.SOPInstanceUID = KeyObjectSelectionDocumentStorage, "1.9.9"
    note.StudyInstanceUID, note.ConceptNameCodeSequence, note.ContentSequence = study_uid, [title], []
    for instance_uid in instance_uids:
        item, reference = Dataset(), Dataset()
        reference.ReferencedSOPInstanceUID = instance_uid
        item.ReferencedSOPSequence = [reference]
        note.ContentSequence.append(item)
    note.file_meta = FileMetaDataset()
    note.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dcmwrite(stream := io.BytesIO(), note, enforce_file_format=True)
    return stream.getvalue()


def get_fhir_report(store, study_id="1.2.3"):
    return diagnostic_report(*store.get_study(study_id).get_document_inputs())


def test_intake_groups_by_study_and_skips_duplicates(store):
    result = store.add_files(
        [("a", create_image()), ("b", create_image(number=2)), ("c", create_image("1.2.4"))]
    )
    assert (result.study_ids, result.stored_count) == (("1.2.3", "1.2.4"), 3)
    read_waiting_studies(store)
    result = store.add_files([("a", create_image()), ("a", create_image(syntax=ImplicitVRLittleEndian))])
    assert (result.stored_count, result.duplicate_count, store.count_waiting()) == (0, 2, 0)
    assert len(list_image_files(store)) == 3


def test_intake_repairs_truncated_image_and_keeps_reused_uid(store):
    store.add_files([("truncated", create_image()[:-500])])
    store.add_files([("intact", create_image())])
    store.add_files([("other", create_image(pixels=DIAGONAL_PIXELS))])
    assert [image.name for image in store.get_study("1.2.3").images] == ["intact", "other"]
    assert len(list_image_files(store)) == 2


def test_intake_decodes_undeclared_utf8_name(store):
    undeclared = create_image(PatientName="Núñez^José").replace(b"ISO_IR 192", b" " * 10)
    latin1 = create_image("1.2.4", SpecificCharacterSet="ISO_IR 100", PatientName="Ã©")
    store.add_files([("a", undeclared), ("b", latin1)])
    assert [store.get_study(uid).header.patient_name for uid in ("1.2.3", "1.2.4")] == ["Núñez^José", "Ã©"]


@pytest.mark.parametrize(
    ("name", "content", "is_skipped"),
    [
        ("README", b"Exported by a viewer.\n", True),
        ("notes.txt", "caf\xe9".encode("latin-1"), True),
        ("letter.pdf", b"%PDF-1.7\n\xff\xfe", True),
        ("chest.dcm", b"404 Not Found", False),
        ("IM0001", bytes(200), False),
        ("IM0002", b"", False),
        ("misnamed.txt", create_image(), False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_intake_skips_documents_but_keeps_damaged_images(store, name, content, is_skipped):
    result = store.add_files([(name, content)])
    assert (len(result.skipped), len(result.study_ids)) == ((1, 0) if is_skipped else (0, 1))


def test_intake_does_not_reload_series_for_each_slice(store, monkeypatch):
    loaded_keys, load_study = [], changes.load_study
    monkeypatch.setattr(changes, "load_study", lambda *args: loaded_keys.append(args[2]) or load_study(*args))
    for number in range(10):
        store.add_files([("slice", create_image(number=number, **PATIENT))], settle=100, deliver=True)
    assert (len(loaded_keys), len(store.get_study("1.2.3").images)) == (1, 10)
    store.add_files([("slice", create_image(number=10, PatientID="P2"))], settle=100)
    assert list_study_ids(store, show="flagged") == ["1.2.3"]


def test_correction_does_not_move_review_to_other_patient(store):
    add_drafted_study(store, create_image(**PATIENT))
    sign_study(store)
    assert store.add_files([("a", create_image(PatientID="P9", **OTHER_PATIENT))]).stored_count == 1
    with pytest.raises(ConflictError):
        get_fhir_report(store)
    assert store.add_files([("a", create_image())]).stored_count == 0  # empty tags correct nothing
    read_waiting_studies(store)
    study, report = store.get_study("1.2.3"), get_fhir_report(store)
    assert (report["status"], report["subject"]["identifier"]["value"]) == ("preliminary", "P9")
    assert (study.review, study.retracted_review.text) == (None, REVIEW_TEXT)
    assert (study.retracted_review.header.patient_id, len(list_image_files(store))) == ("P1", 1)
    assert compute_flags(study) == [
        "The review no longer applies: an image's patient or study data was corrected."
    ]
    assert (list_study_ids(store, q="alma"), list_study_ids(store, q="boris")) == ([], ["1.2.3"])
    review = sign_study(store, text={}).review
    assert (review.predecessor_uids, review.text["findings"]) == ((), "Draft.")


@pytest.mark.parametrize(
    "correction",
    [{"PatientBirthDate": "19611204"}, {"IssuerOfPatientID": "NORTH"}, {"AccessionNumber": "A2"}],
)
def test_correction_of_same_patient_is_applied_and_amends(store, correction):
    add_drafted_study(store, create_image(**PATIENT))
    first_uid = sign_study(store).review.document_uid
    corrected_image = create_image(**PATIENT | correction)
    add_drafted_study(store, corrected_image)
    assert [path.read_bytes() for path in list_image_files(store)] == [corrected_image]
    assert sign_study(store).review.predecessor_uids == (first_uid,)


@pytest.mark.parametrize(("first_id", "second_id"), [("P1", "P2"), ("", ""), ("UNKNOWN", "UNKNOWN")])
def test_two_patients_are_flagged_and_cannot_be_signed(store, first_id, second_id):
    add_drafted_study(store, create_image(**PATIENT | {"PatientID": first_id}))
    add_drafted_study(store, create_image(number=2, PatientID=second_id, **OTHER_PATIENT))
    study = store.get_study("1.2.3")
    assert compute_flags(study) == ["Its images name more than one patient."]
    assert list_study_ids(store, q="boris") == ["1.2.3"]
    assert store.worklist.find_next_study([]) is None
    for operation in (sign_study, get_fhir_report):
        with pytest.raises(ConflictError, match="more than one patient"):
            operation(store)
    store.remove_image("1.2.3", 1, study.version)
    read_waiting_studies(store)
    assert sign_study(store).is_reviewed


def test_late_image_of_other_patient_leaves_signed_document_unchanged(store):
    add_drafted_study(store, create_image(**PATIENT))
    sign_study(store)
    expected = get_fhir_report(store)
    add_drafted_study(store, create_image(number=2, PatientID="P2"))
    assert (get_fhir_report(store), list_study_ids(store, show="flagged")) == (expected, ["1.2.3"])
    store.add_files([("note", create_rejection_note("1.2.3", "1.2.3.2"))])
    assert (get_fhir_report(store), list_study_ids(store, show="reviewed")) == (expected, ["1.2.3"])


def test_moved_image_leaves_old_study(store):
    store.add_files([("a", create_image("1.1")), ("b", create_image("1.1", 2)), ("c", create_image("1.2"))])
    read_waiting_studies(store)
    for instance_uid in ("1.1.2", "1.2.1"):
        store.add_files([("moved", create_image("1.3", SOPInstanceUID=instance_uid))])
    store.add_files([("same UID", create_image("1.4", SOPInstanceUID="1.1.1", pixels=DIAGONAL_PIXELS))])
    assert list_study_ids(store, order="oldest") == ["1.1", "1.3", "1.4"]
    old_study = store.get_study("1.1")
    assert ([image.name for image in old_study.images], old_study.is_waiting) == (["a"], True)
    assert len(list_image_files(store)) == 4


def test_rejection_note_removes_image_and_withdraws_review(store):
    add_drafted_study(store, create_image(**PATIENT))
    sign_study(store)
    assert store.add_files([("note", create_rejection_note("1.2.3", "1.2.3.1"))]).rejection_note_count == 1
    study = store.get_study("1.2.3")
    assert (study.images, study.review, study.header.patient_id) == ((), None, "P1")
    assert (list_study_ids(store, show="set_aside"), list_image_files(store)) == (["1.2.3"], [])
    events, _ = store.audit.search_events(AuditFilters(study="1.2.3"))
    assert [event.action for event in events] == ["withdraw", "remove_image"]
    with pytest.raises(ConflictError):
        get_fhir_report(store)


def test_rejection_note_blocks_resend_only_in_its_study(store):
    store.add_files([("note", create_rejection_note("1.2.3", "1.2.3.1"))])
    result = store.add_files([("a", create_image())])
    assert (result.study_ids, result.skipped) == ((), ("a: a rejection note has withdrawn this image",))
    store.add_files([("refiled", create_image("1.2.4", SOPInstanceUID="1.2.3.1"))])
    store.add_files([("note again", create_rejection_note("1.2.3", "1.2.3.1"))])
    assert list_study_ids(store) == ["1.2.4"]
