"""The patient, the study and the images that a document is about. Each value is valid or empty."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from itertools import combinations
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
import PIL.Image
from pydicom import Dataset

from wetread.errors import InputError
from wetread.formats.clinical.identifiers import derive_uid
from wetread.formats.clinical.text import (
    MAX_LONG_STRING_LENGTH,
    MAX_SHORT_STRING_LENGTH,
    sanitize_person_name,
    sanitize_text,
    to_long_string,
    to_single_value,
)
from wetread.imaging import ImageSource
from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.dicom.patient import is_placeholder
from wetread.imaging.loader import read_metadata

_UID = re.compile(r"([01]\.[123]?[0-9]|2\.(?!999)(0|[1-9][0-9]*))(\.(0|[1-9][0-9]*))*")
_TIMEZONE_OFFSET = re.compile(r"[-+]((0[0-9]|1[0-3])[0-5][0-9]|1400)")
_UNIVERSAL_ID_TYPES = ("DNS", "EUI64", "ISO", "URI", "UUID", "X400", "X500")
_SEXES = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O"}
_DEFAULT_CHARACTER_SET = "ISO_IR 100"  # Latin-1, which every reader supports.


@dataclass(frozen=True)
class SourceInstance:
    """The UIDs of a DICOM object."""

    study_uid: str
    series_uid: str
    class_uid: str
    uid: str


class Issuer(NamedTuple):
    """The authority that assigned an identifier, as in DICOM's and HL7's hierarchic designator."""

    namespace: str = ""
    universal_id: str = ""
    universal_id_type: str = ""
    identifier_type: str = ""


@dataclass(frozen=True)
class SourceMetadata:
    """What a document copies from its images. The delivery queue stores this as JSON.

    Person names are in DICOM's form, `Family^Given`.

    Attributes:
        study_uid: The Study Instance UID, which is derived if no image has a valid one.
        is_dicom_study: Whether `study_uid` comes from an image.
        fingerprint: A UID that identifies the set of images.
        instances: The images that can be referenced by UID.
        issuer: Issuer of Patient ID.
        referrer: Referring Physician's Name.
        patient_id_issuer: The qualifiers of `issuer`.
        accession_issuer: The issuer of `accession`.
        timezone_offset: Timezone Offset From UTC, such as `+0200`.
        file_descriptions: The name and digest of each file that has no SOP Instance UID.
    """

    study_uid: str
    is_dicom_study: bool
    fingerprint: str
    instances: tuple[SourceInstance, ...]
    patient_name: str
    patient_id: str
    issuer: str
    birth_date: date | None
    sex: str
    study_date: date | None
    study_time: str
    study_id: str
    description: str
    accession: str
    referrer: str
    institution: str
    character_set: str
    patient_id_issuer: Issuer | None = None
    accession_issuer: Issuer | None = None
    timezone_offset: str = ""
    file_descriptions: tuple[str, ...] = ()

    @property
    def timezone(self) -> tzinfo | None:
        """The time zone of the study's date and time, if the header names it."""
        return datetime.strptime(self.timezone_offset, "%z").tzinfo if self.timezone_offset else None


class _Source(NamedTuple):
    identity: str  # The SOP Instance UID, or else a digest, or the path of an unreadable file.
    header: DicomMetadata
    file_description: str = ""


def read_source_metadata(
    study_id: str, images: Sequence[ImageSource], image_names: Sequence[str] = ()
) -> SourceMetadata:
    """Read the headers of a study's images. Each value comes from the first image that has it.

    Args:
        study_id: The study's id, for an error message.
        images: The images, in any order. One that cannot be read has an empty header.
        image_names: The names that users know the images by. The default is their paths.

    Returns:
        The metadata.

    Raises:
        InputError: The images belong to different patients.
    """
    names = dict(enumerate(image_names))
    sources = [_read_source(image, names.get(index)) for index, image in enumerate(images)]
    sources.sort(key=lambda source: source.identity)
    headers = [source.header for source in sources]
    _check_single_patient(study_id, headers)

    def find_header(keyword: str) -> DicomMetadata:
        return next((header for header in headers if header.get_text(keyword)), DicomMetadata(Dataset()))

    def find_text(keyword: str) -> str:
        return find_header(keyword).get_text(keyword)

    fingerprint = derive_uid(*sorted({source.identity for source in sources}))
    header_study_uid = find_text("StudyInstanceUID")
    is_dicom_study = is_valid_uid(header_study_uid)
    study_uid = header_study_uid if is_dicom_study else derive_uid("study", header_study_uid or fingerprint)
    instances = filter(None, (_get_instance(header, study_uid) for header in headers))
    patient_ids = [header.patient.id for header in headers if not is_placeholder(header.patient.id)]
    description, timezone_offset = find_text("StudyDescription"), find_text("TimezoneOffsetFromUTC")
    return SourceMetadata(
        study_uid=study_uid,
        is_dicom_study=is_dicom_study,
        fingerprint=fingerprint,
        instances=tuple(dict.fromkeys(instances)),
        patient_name=sanitize_person_name(find_text("PatientName")),
        patient_id=_check_identifier(patient_ids[0] if patient_ids else find_text("PatientID")),
        issuer=_check_identifier(find_text("IssuerOfPatientID")),
        birth_date=find_header("PatientBirthDate").get_date("PatientBirthDate"),
        sex=_SEXES.get(find_text("PatientSex").upper(), ""),
        study_date=find_header("StudyDate").get_date("StudyDate"),
        study_time=find_header("StudyTime").get_time("StudyTime"),
        study_id=_check_identifier(find_text("StudyID"), MAX_SHORT_STRING_LENGTH),
        description=description if description == to_long_string(description) else "",
        accession=_check_identifier(find_text("AccessionNumber"), MAX_SHORT_STRING_LENGTH),
        referrer=sanitize_person_name(find_text("ReferringPhysicianName")),
        institution=to_long_string(find_text("InstitutionName")),
        character_set=find_text("SpecificCharacterSet") or _DEFAULT_CHARACTER_SET,
        patient_id_issuer=_find_issuer(headers, "IssuerOfPatientIDQualifiersSequence"),
        accession_issuer=_find_issuer(headers, "IssuerOfAccessionNumberSequence"),
        timezone_offset=timezone_offset if _TIMEZONE_OFFSET.fullmatch(timezone_offset) else "",
        file_descriptions=tuple(source.file_description for source in sources if source.file_description),
    )


def is_valid_uid(text: str) -> bool:
    """Return whether `text` is a UID that DICOM readers accept."""
    return len(text) <= MAX_LONG_STRING_LENGTH and bool(_UID.fullmatch(text)) and bool(text.strip("0."))


def _get_file_name(path: str) -> str:
    """Return the last part of a POSIX or Windows path. Its directories may be private."""
    return PureWindowsPath(path).name or path


def _read_source(image: ImageSource, name: str | None) -> _Source:
    header = read_metadata(image) or DicomMetadata(Dataset())
    instance_uid = header.get_text("SOPInstanceUID")
    if instance_uid or isinstance(image, Dataset):
        return _Source(instance_uid, header)
    if not isinstance(image, str | os.PathLike):
        pixel_bytes = image.tobytes() if isinstance(image, PIL.Image.Image) else np.asarray(image).tobytes()
        return _Source(hashlib.sha256(pixel_bytes).hexdigest(), header)
    file_name = sanitize_text(_get_file_name(name or os.fspath(image)))
    with suppress(OSError, ValueError):  # The reading reports why the file is unreadable.
        if Path(image).is_file():
            with Path(image).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            return _Source(digest, header, f"{file_name} (SHA-256 {digest})")
    return _Source(os.fspath(image), header, file_name)


def _check_single_patient(study_id: str, headers: Sequence[DicomMetadata]) -> None:
    for first, second in combinations(dict.fromkeys(header.patient for header in headers), 2):
        if conflicts := first.find_conflicts(second):
            cause = f"its images belong to different patients (they differ in {', '.join(conflicts)})"
            raise InputError(study_id, f"{cause}, so no document can be filed for it")


def _get_instance(header: DicomMetadata, default_study_uid: str) -> SourceInstance | None:
    class_uid, instance_uid = header.get_text("SOPClassUID"), header.get_text("SOPInstanceUID")
    if not (is_valid_uid(class_uid) and is_valid_uid(instance_uid)):
        return None
    study_uid = header.study_uid if is_valid_uid(header.study_uid) else default_study_uid
    series_uid = header.get_text("SeriesInstanceUID")
    if not is_valid_uid(series_uid):
        series_uid = derive_uid("series", default_study_uid, series_uid)
    return SourceInstance(study_uid, series_uid, class_uid, instance_uid)


def _find_issuer(headers: Sequence[DicomMetadata], keyword: str) -> Issuer | None:
    for item in (item for header in headers for item in header.get_items(keyword)):
        universal_id = _check_identifier(item.get_text("UniversalEntityID"), max_length=1024)
        universal_id_type = item.get_code("UniversalEntityIDType")
        if not universal_id or universal_id_type not in _UNIVERSAL_ID_TYPES:  # Each requires the other.
            universal_id = universal_id_type = ""
        identifier_type = item.get_code("IdentifierTypeCode")
        issuer = Issuer(
            _check_identifier(item.get_text("LocalNamespaceEntityID"), max_length=1024),
            universal_id,
            universal_id_type,
            identifier_type if re.fullmatch(r"[A-Z0-9_ ]{1,16}", identifier_type) else "",
        )
        if any(issuer):
            return issuer
    return None


def _check_identifier(text: str, max_length: int = MAX_LONG_STRING_LENGTH) -> str:
    """Return `text` if it is valid, or else nothing. A repaired identifier may be someone else's."""
    return text if len(text) <= max_length and text == to_single_value(text) else ""
