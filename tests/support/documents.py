"""Readings and sources for the tests of documents, and the external programs that validate DICOM files.

support.golden_documents runs this module with release 0.2.0, so newer records are imported where used.
"""

import copy
import io
import shutil
import subprocess
import warnings
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from pydicom import DataElement, Dataset, config, dcmwrite, uid
from pydicom.datadict import dictionary_VR
from pydicom.sr.codedict import codes

from wetread.observations import OBSERVATIONS, State
from wetread.records import Finding, Level, ModelIdentity, Priority, Reading, Report, Review, Status

MODEL = ModelIdentity("chest", "7.1")
DRAFT = Report("The heart is enlarged. There may be a pleural effusion. No pneumothorax.", "Cardiomegaly.")
REVIEW_TIME = datetime(2025, 3, 4, 15, 6, 7, tzinfo=timezone(timedelta(hours=9)))
# These two have no recorded findings, like the reviews of release 0.2.0.
UNEDITED_REVIEW = Review("Zoë Ångström", REVIEW_TIME, DRAFT)
EDITED_REVIEW = Review(
    "Dr Who", REVIEW_TIME, Report("The heart is enlarged.\nLarge pneumothorax.", "Pneumothorax.")
)
EFFUSION_BOX = (0.5, 0.625, 0.875, 0.875)


def make_reading(*images, id="1.2.3"):
    findings = dict.fromkeys(OBSERVATIONS, Finding(0.0, State.ABSENT)) | {
        "Cardiomegaly": Finding(0.8123456789, State.PRESENT),
        "Pleural Effusion": Finding(0.3, State.UNCERTAIN),
        "Fracture": Finding(None, State.NOT_ASSESSED),
    }
    return Reading(
        id=id,
        images=tuple(map(str, images)),
        status=Status.OK,
        findings=findings,
        report=DRAFT,
        priority=Priority(Level.SOON, 0.4),
        model=MODEL,
    )


def make_located_reading(image="/private/a.dcm", own_label="Rib <notch> 肋"):
    """Return an urgent reading with a value in every optional field. Its effusion fills `EFFUSION_BOX`."""
    from wetread.records.chest import Laterality, Location, Measurements, Multiplicity, RatioLines, Size, Zone
    from wetread.records.heatmaps import HeatMap

    image = str(image)
    reading = make_reading(image)
    location = Location(Laterality.LEFT, Zone.LOWER, EFFUSION_BOX)
    findings = {
        "Pleural Effusion": Finding(0.9, State.PRESENT, location, Size.LARGE),
        "Lung Lesion": Finding(0.1, State.INDETERMINATE),
    }
    other_findings = {
        "Nodule": Finding(0.6, State.PRESENT, multiplicity=Multiplicity.MULTIPLE),
        "Scoliosis": Finding(0.01, State.ABSENT),
        own_label: Finding(0.7, State.PRESENT),
    }
    grid = np.zeros((16, 16), np.float32)
    grid[10:14, 8:14] = 1
    return replace(
        reading,
        findings=reading.findings | findings,
        other_findings=other_findings,
        measurements=Measurements(0.625),
        view="AP",
        priority=Priority(Level.URGENT, 0.9),
        warnings=(f"{image}: the image looks mirrored",),
        heatmaps=(HeatMap("Pleural Effusion", image, grid),),
        ratio_lines=RatioLines(image, ((0.25, 0.5), (0.75, 0.5)), ((0.1, 0.6), (0.9, 0.6))),
    )


def make_confirmed_review(**fields):
    """Return a review whose signer confirmed a pneumothorax, no effusion, and scoliosis."""
    states = {"Pneumothorax": State.PRESENT, "Pleural Effusion": State.ABSENT, "Scoliosis": State.PRESENT}
    findings = {name: Finding(None, state) for name, state in states.items()}
    return replace(EDITED_REVIEW, **{"findings": findings} | fields)


def make_unread_reading(image, status=Status.REFUSED):
    return Reading(id="1.2.3", images=(str(image),), status=status, reason=f"{image}: a knee", model=MODEL)


def make_source_dataset(**tags):
    """Return the image that the golden documents are about. Values are not validated; None omits a tag."""
    dataset = Dataset()
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.preamble = bytes(128)
    default_tags = {
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "SOPInstanceUID": "1.2.3.4.5",
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.4",
        "PatientName": "Doe^Jane",
        "PatientID": "P123",
        "PatientBirthDate": "19600229",
        "PatientSex": "F",
        "StudyDate": "20250304",
        "StudyTime": "101112",
        "AccessionNumber": "A77",
        "Rows": 4,
        "Columns": 4,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8,
        "BitsStored": 8,
        "PixelRepresentation": 0,
        "PixelData": bytes(range(16)),
    }
    for keyword, value in (default_tags | tags).items():
        if value is not None:
            vr = dictionary_VR(keyword).split()[0]
            dataset.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
    return dataset


def make_issuer_tags():
    """Return the tags of a patient ID and an accession number whose issuers are fully qualified."""
    patient_issuer, accession_issuer = Dataset(), Dataset()
    patient_issuer.update(
        {"UniversalEntityID": "1.2.9", "UniversalEntityIDType": "ISO", "IdentifierTypeCode": "MR"}
    )
    accession_issuer.LocalNamespaceEntityID = "RIS"
    accession_issuer.update(
        {"UniversalEntityID": "https://example.org/orders", "UniversalEntityIDType": "URI"}
    )
    return {
        "IssuerOfPatientID": "HOSPITAL",
        "IssuerOfPatientIDQualifiersSequence": [patient_issuer],
        "IssuerOfAccessionNumberSequence": [accession_issuer],
    }


def write_source_file(path, **tags):
    with warnings.catch_warnings(action="ignore"):
        dcmwrite(path, make_source_dataset(**tags))
    return path


def make_rejection_note(*images, title=codes.DCM.RejectedForQualityReasons):
    """Return the file of a Key Object Selection document about the data sets `images`."""
    from highdicom import ko

    evidence = [copy.deepcopy(image) for image in images]
    for image in evidence:
        for keyword in ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber"):
            image.setdefault(keyword, None)
        for keyword in ("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"):
            image.setdefault(keyword, None)
        image.setdefault("SeriesInstanceUID", "1.2.99")
    content = ko.KeyObjectSelection(title, evidence)
    note = ko.KeyObjectSelectionDocument(evidence, content, uid.generate_uid(), 1, uid.generate_uid(), 1)
    note.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def require_program(name, debian_package):
    """Return a program's path, or skip the test."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or pytest.skip(f"{name} is not installed; Debian's {debian_package} has it")


def run_program(name, debian_package, *arguments):
    command = [require_program(name, debian_package), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)


def assert_valid_dicom(path, iod_name):
    """Check that dciodvfy recognizes the file as `iod_name` and reports no error."""
    lines = run_program("dciodvfy", "dicom3tools", path).stderr.splitlines()
    assert iod_name in lines
    errors = [line for line in lines if "Error" in line]
    assert not errors, errors


def assert_valid_sr(path):
    """Check an SR with dciodvfy and dsrdump, and return dsrdump's output."""
    assert_valid_dicom(path, "ComprehensiveSR")
    result = run_program("dsrdump", "dcmtk", "+Pl", "+Pc", "+Pu", "+U8", path)
    assert result.returncode == 0, result.stderr
    assert [line for line in result.stderr.splitlines() if line.startswith(("E:", "F:"))] == []
    return result.stdout
