"""The attributes that every DICOM object of wetread has: patient, study, series, equipment and time."""

import re
from datetime import date
from importlib.metadata import version
from typing import Any

from pydicom import Dataset
from pydicom.charset import python_encoding

from wetread.formats.clinical.content import DocumentContent
from wetread.formats.clinical.source_metadata import Issuer, SourceInstance, SourceMetadata
from wetread.formats.clinical.text import to_long_string
from wetread.records.chest import Level

MANUFACTURER = "wetread"

_UTF8 = "ISO_IR 192"
_REQUIRED_EMPTY_KEYWORDS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def get_equipment_arguments(content: DocumentContent) -> dict[str, Any]:
    """Return the keyword arguments that all of highdicom's SOP classes take."""
    model = content.model
    return {
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": [version("wetread"), to_long_string(f"{model.name} {model.version}")],
        "specific_character_set": _UTF8,
    }


def format_series_description(content: DocumentContent, description: str) -> str:
    """Return the Series Description. Urgency comes first, since viewers truncate it."""
    if content.priority and content.priority.level is Level.URGENT:
        return f"URGENT wetread: {description}"
    return f"wetread: {description}"


def create_reference(instance: SourceInstance) -> Dataset:
    """Return a data set with the UIDs of `instance`, and the empty attributes that highdicom requires."""
    dataset = Dataset()
    dataset.StudyInstanceUID = instance.study_uid
    dataset.SeriesInstanceUID = instance.series_uid
    dataset.SOPClassUID = instance.class_uid
    dataset.SOPInstanceUID = instance.uid
    for keyword in _REQUIRED_EMPTY_KEYWORDS:
        setattr(dataset, keyword, None)
    return dataset


def finalize_dataset(dataset: Dataset, content: DocumentContent) -> None:
    """Set the patient, the study, the times and the character set. All other text must be in `dataset`.

    highdicom is not given the names, since it would quote one with a single component in a warning.
    """
    _set_patient_and_study(dataset, content.sources)
    _set_times(dataset, content)
    if _is_encodable(dataset, content.sources.character_set):
        dataset.SpecificCharacterSet = content.sources.character_set


def _set_patient_and_study(dataset: Dataset, sources: SourceMetadata) -> None:
    dataset.PatientName = sources.patient_name
    dataset.PatientID = sources.patient_id
    dataset.PatientBirthDate = _format_date(sources.birth_date)
    dataset.PatientSex = sources.sex
    dataset.StudyDate = _format_date(sources.study_date)
    dataset.StudyTime = sources.study_time
    dataset.StudyID = sources.study_id
    dataset.AccessionNumber = sources.accession
    dataset.ReferringPhysicianName = sources.referrer
    if sources.issuer:
        dataset.IssuerOfPatientID = sources.issuer
    if sources.patient_id_issuer:
        dataset.IssuerOfPatientIDQualifiersSequence = [_create_issuer_item(sources.patient_id_issuer)]
    if sources.accession_issuer:
        dataset.IssuerOfAccessionNumberSequence = [_create_issuer_item(sources.accession_issuer)]
    if sources.description:
        dataset.StudyDescription = sources.description


def _create_issuer_item(issuer: Issuer) -> Dataset:
    values = {
        "LocalNamespaceEntityID": issuer.namespace,
        "UniversalEntityID": issuer.universal_id,
        "UniversalEntityIDType": issuer.universal_id_type,
        "IdentifierTypeCode": issuer.identifier_type,
    }
    item = Dataset()
    for keyword, value in values.items():
        if value:
            setattr(item, keyword, value)
    return item


def _set_times(dataset: Dataset, content: DocumentContent) -> None:
    """Timezone Offset From UTC applies to every date and time of an object, the study's among them."""
    sources = content.sources
    time = content.time.astimezone(sources.timezone)
    prefixes = [prefix for prefix in ("Content", "PresentationCreation") if f"{prefix}Date" in dataset]
    if not content.is_legacy:
        prefixes += ["Series", "InstanceCreation"]
    for prefix in prefixes:
        setattr(dataset, f"{prefix}Date", _format_date(time.date()))
        setattr(dataset, f"{prefix}Time", f"{time:%H%M%S.%f}")
    if sources.timezone_offset:
        dataset.TimezoneOffsetFromUTC = sources.timezone_offset


def _format_date(day: date | None) -> str:
    return f"{day:%Y%m%d}" if day else ""


def _is_encodable(dataset: Dataset, character_set: str) -> bool:
    """The images' single-byte set is preferred to UTF-8: their PACS supports it, and names stay as short."""
    if not re.fullmatch(r"ISO_IR 1\d\d", character_set) or character_set not in python_encoding:
        return False
    text = "".join(
        str(element.value) for element in dataset.iterall() if element.VR not in ("SQ", "OB", "OW")
    )
    encoding = python_encoding[character_set]
    return text.encode(encoding, "ignore").decode(encoding) == text
