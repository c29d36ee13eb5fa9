"""The header fields that the store keeps for each image, and the comparisons of patients that use them."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path
from typing import Self

from wetread.errors import RefusedError
from wetread.imaging.dicom.metadata import DicomMetadata
from wetread.imaging.dicom.patient import PatientIdentity, is_placeholder
from wetread.imaging.dicom.scope import RefusalKind, check_chest_header
from wetread.imaging.file_type import is_non_image_file
from wetread.imaging.loader import read_metadata

_MAX_LINE_LENGTH = 255
_TEXT_KEYWORDS = {
    "study_uid": "StudyInstanceUID",
    "instance_uid": "SOPInstanceUID",
    "patient_name": "PatientName",
    "patient_id": "PatientID",
    "issuer": "IssuerOfPatientID",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "age": "PatientAge",
    "accession": "AccessionNumber",
    "description": "StudyDescription",
    "modality": "Modality",
    "view": "ViewPosition",
    "body_part": "BodyPartExamined",
}
# Each of these fields takes the first of its tags that has a value.
_INDICATION_KEYWORDS = (
    "ReasonForTheRequestedProcedure",
    "ReasonForStudy",
    "ReasonForTheImagingServiceRequest",
    "ReasonForVisit",
    "AdmittingDiagnosesDescription",
    "AdditionalPatientHistory",
)
_LOCATION_KEYWORDS = ("CurrentPatientLocation", "PatientInstitutionResidence", "RequestingService")
# A copy of an image in which one of these fields differs replaces the stored image.
_CORRECTABLE_FIELDS = (
    *("patient_id", "issuer", "patient_name", "birth_date", "sex", "age"),
    *("accession", "date", "body_part"),
)
_SET_ASIDE_KINDS = (RefusalKind.OTHER_BODY_PART, RefusalKind.OTHER_MODALITY, RefusalKind.LOCALIZER)


@dataclass(frozen=True)
class ImageHeader:
    """An image's header fields, stored as JSON. A field is empty or None if the file does not have it.

    `date` is YYYYMMDD and `time` is HHMMSS. `non_chest_reason` is set if the header names another body part
    or modality. The spacings are in millimeters.
    """

    study_uid: str = ""
    instance_uid: str = ""
    patient_name: str = ""
    patient_id: str = ""
    issuer: str = ""
    birth_date: str = ""
    sex: str = ""
    age: str = ""
    age_years: float | None = None
    accession: str = ""
    date: str = ""
    time: str = ""
    description: str = ""
    modality: str = ""
    view: str = ""
    body_part: str = ""
    indication: str = ""
    location: str = ""
    non_chest_reason: str = ""
    rows: int | None = None
    columns: int | None = None
    row_spacing: float | None = None
    column_spacing: float | None = None

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse the result of `to_json`."""
        return cls(**json.loads(text))

    def to_json(self) -> str:
        """Serialize the fields that have a value."""
        return json.dumps({name: value for name, value in asdict(self).items() if value not in ("", None)})

    @property
    def patient(self) -> PatientIdentity:
        """The fields that identify the patient."""
        return PatientIdentity(self.patient_id, self.issuer, self.patient_name, self.birth_date, self.sex)

    @property
    def patient_key(self) -> str | None:
        """The patient ID, or None if it is empty or a placeholder such as "UNKNOWN"."""
        return None if is_placeholder(self.patient_id) else self.patient_id

    def parse_study_time(self) -> datetime | None:
        """Return the study's date and time, taken as UTC, or None if it has no valid date."""
        with suppress(ValueError):
            return datetime.strptime(self.date + self.time.ljust(6, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        return None

    def is_correction_of(self, stored_header: "ImageHeader") -> bool:
        """Return whether this header has patient or study data that differs from `stored_header`."""
        for name in _CORRECTABLE_FIELDS:
            value, stored_value = (getattr(header, name).rstrip("^= ") for header in (self, stored_header))
            if value and value != stored_value:
                return True
        return False


def read_image_header(path: Path, name: str) -> ImageHeader:
    """Read the header of the file at `path`, which its sender called `name`.

    Returns:
        The header. It is empty if the file is not DICOM or is damaged, which the model then reports.

    Raises:
        RefusedError: If the file is not an image, such as an SR or a README.
    """
    metadata = read_metadata(path)
    if metadata is None:
        if is_non_image_file(str(path), name):
            raise RefusedError(name, "not an image")
        return ImageHeader()
    if metadata.non_image_kind:
        raise RefusedError(name, f"not an image but {metadata.non_image_kind}")
    study_date, refusal = metadata.get_date("StudyDate"), check_chest_header(metadata)
    columns, rows = metadata.size
    column_spacing, row_spacing = metadata.pixel_spacing or (None, None)
    texts = {field: sanitize_line(metadata.get_text(keyword)) for field, keyword in _TEXT_KEYWORDS.items()}
    return ImageHeader(
        **texts,
        age_years=metadata.age,
        date=study_date.isoformat().replace("-", "") if study_date else "",
        time=metadata.get_time("StudyTime")[:6],
        indication=_get_first_text(metadata, _INDICATION_KEYWORDS),
        location=_get_first_text(metadata, _LOCATION_KEYWORDS),
        non_chest_reason=sanitize_line(refusal.reason)
        if refusal and refusal.kind in _SET_ASIDE_KINDS
        else "",
        rows=rows or None,
        columns=columns or None,
        row_spacing=row_spacing,
        column_spacing=column_spacing,
    )


def read_study_uid(path: Path) -> str:
    """Return the Study Instance UID of any DICOM object, or an empty string."""
    metadata = read_metadata(path)
    return sanitize_line(metadata.get_text("StudyInstanceUID")) if metadata else ""


def has_patient_conflict(headers: Iterable[ImageHeader]) -> bool:
    """Return whether any two of `headers` belong to different patients."""
    patients = {header.patient for header in headers}
    return any(first.is_different_patient(second) for first, second in combinations(patients, 2))


def is_same_record(first: ImageHeader, second: ImageHeader) -> bool:
    """Return whether documents with these headers are filed under one patient, so one can amend the other."""
    return first.patient_key == second.patient_key and not has_patient_conflict((first, second))


def sanitize_line(text: str) -> str:
    """Truncate untrusted `text`, and replace control characters and lone surrogates by spaces."""
    characters = text[:_MAX_LINE_LENGTH]
    return "".join(character if character.isprintable() else " " for character in characters).strip()


def _get_first_text(metadata: DicomMetadata, keywords: Iterable[str]) -> str:
    sources = [metadata, *metadata.get_items("RequestAttributesSequence")]
    texts = (source.get_text(keyword) for keyword in keywords for source in sources)
    return sanitize_line(next(filter(None, texts), ""))
