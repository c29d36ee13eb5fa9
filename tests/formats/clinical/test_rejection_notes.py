"""IOCM rejection notes, built with highdicom."""

import pytest
from pydicom.sr.codedict import codes
from support.documents import make_rejection_note, make_source_dataset, write_source_file

from wetread.formats.clinical.rejection_notes import read_rejected_uids

IMAGE_UIDS = {"1.2.3.4.5", "1.2.3.4.6"}


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("RejectedForQualityReasons", IMAGE_UIDS),
        ("RejectedForPatientSafetyReasons", IMAGE_UIDS),
        ("IncorrectModalityWorklistEntry", IMAGE_UIDS),
        ("DataRetentionPolicyExpired", set()),
        ("OfInterest", set()),
    ],
)
def test_read_rejected_uids_depends_on_title(tmp_path, title, expected):
    images = [make_source_dataset(SOPInstanceUID=uid) for uid in IMAGE_UIDS]
    (path := tmp_path / "note").write_bytes(make_rejection_note(*images, title=getattr(codes.DCM, title)))
    assert read_rejected_uids(path) == expected


def test_read_rejected_uids_ignores_other_files(tmp_path):
    (truncated_path := tmp_path / "note").write_bytes(make_rejection_note(make_source_dataset())[:600])
    assert read_rejected_uids(truncated_path) == set()
    assert read_rejected_uids(write_source_file(tmp_path / "image")) == set()
