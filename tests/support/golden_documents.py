"""The cases of tests/formats/golden_documents.json, which release 0.2.0 wrote.

With that release and `tests` on PYTHONPATH, `python -m support.golden_documents` prints the file.
"""

import hashlib
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from support.documents import (
    EDITED_REVIEW,
    UNEDITED_REVIEW,
    make_reading,
    make_source_dataset,
    make_unread_reading,
    write_source_file,
)
from wetread.formats.fhir import diagnostic_report
from wetread.formats.sr import structured_report

# These depend on the release, or on the time and the time zone of the computer that writes the document.
VOLATILE_KEYWORDS = {
    *("ContentDate", "ContentTime", "InstanceCreationDate", "InstanceCreationTime"),
    *("SoftwareVersions", "ContributingEquipmentSequence"),
}


def build_cases(directory):
    """Return the arguments of the document functions, by case name."""
    full_header = make_source_dataset(
        SpecificCharacterSet="ISO_IR 192",
        PatientName="O'Núñez^José=山田^太郎",
        IssuerOfPatientID="HOSPITAL",
        StudyID="S1",
        StudyDescription='Chest "PA"',
        ReferringPhysicianName="Roe^Ann^^Dr",
        InstitutionName="St Mary",
        TimezoneOffsetFromUTC="+0200",
    )
    two_images = [make_source_dataset(SOPInstanceUID="1.2.3.4.6"), full_header]
    invalid_header = make_source_dataset(
        StudyInstanceUID="1.02.3", SeriesInstanceUID=None, StudyDate="1999.12.31", PatientBirthDate="19000101"
    )
    latin9_path = write_source_file(
        directory / "latin9.dcm", SpecificCharacterSet="ISO_IR 203", PatientName="Miloš".encode("iso8859_15")
    )
    png_path = directory / "a.png"
    png_path.write_bytes(b"\x89PNG")
    reading = make_reading()
    return {
        "draft": (reading, [make_source_dataset()], None),
        "draft_two_images": (reading, two_images, None),
        "draft_invalid_header": (reading, [invalid_header], None),
        "draft_array": (replace(reading, id="array"), [np.eye(4)], None),
        "draft_png": (make_reading(png_path, id="a.png"), [png_path], None),
        "unread": (make_unread_reading("a.dcm"), [make_source_dataset()], None),
        "signed": (reading, two_images, UNEDITED_REVIEW),
        "signed_edited": (reading, [make_source_dataset()], EDITED_REVIEW),
        "signed_unread": (make_unread_reading("a.dcm"), [make_source_dataset()], EDITED_REVIEW),
        "signed_png": (make_reading(png_path, id="a.png"), [png_path], UNEDITED_REVIEW),
        "signed_latin9": (reading, [latin9_path], UNEDITED_REVIEW),
    }


def summarize_documents(reading, sources, review):
    """Return the identifiers of a case's SR and FHIR resource, and digests of their content."""
    document = structured_report(reading, sources, review)
    resource = diagnostic_report(reading, sources, review)
    if review is None:
        resource.pop("issued")
        for observation in resource.get("contained", ()):
            observation.pop("issued", None)
    sr_json = document.to_json_dict()
    for keyword in VOLATILE_KEYWORDS & set(document.dir()):
        del sr_json[f"{document[keyword].tag:08X}"]
    return {
        "study_uid": document.StudyInstanceUID,
        "series_uid": document.SeriesInstanceUID,
        "instance_uid": document.SOPInstanceUID,
        "fhir_id": resource["id"],
        "fhir_identifier": resource["identifier"][0]["value"],
        "sr_digest": _hash_json(sr_json),
        "sr_content_tree_digest": _hash_json(sr_json["0040A730"]),
        "fhir_digest": _hash_json(resource),
    }


def _hash_json(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        cases = build_cases(Path(temporary_directory))
        json.dump({name: summarize_documents(*case) for name, case in cases.items()}, sys.stdout, indent=2)
        print()
