"""The JSON bodies that describe readings and stored studies."""

from dataclasses import fields
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, SerializeAsAny, SkipValidation, create_model

from wetread.imaging.age import format_age
from wetread.imaging.dicom.metadata import format_person_name
from wetread.observations import State
from wetread.records.base import BaseReading, ModelIdentity, Status
from wetread.records.chest import NOTICE, Finding, Level, Measurements, Priority, Reading, Report
from wetread.records.figures import Concept, FigureReading
from wetread.records.schema import NOT_IN_JSON, OMITTED_IF_DEFAULT
from wetread.service.storage.studies.headers import ImageHeader
from wetread.service.storage.studies.reviews import get_draft_text
from wetread.service.storage.studies.triage import compute_flags
from wetread.service.storage.study import Delivery, StoredReview, StoredStudy, StudyKind, Withdrawal

MAX_TEXT_LENGTH = 20_000

_T = TypeVar("_T")
# Stored JSON that the schema documents as `_T`, and that is sent unchanged.
_Stored = Annotated[_T, SkipValidation(), SerializeAsAny()]


def _create_record_model(name: str, reading_class: type[BaseReading]) -> type[BaseModel]:
    json_fields: dict[str, Any] = {
        field.name: (field.type, ...) if field.metadata != OMITTED_IF_DEFAULT else (field.type, field.default)
        for field in fields(reading_class)
        if field.metadata != NOT_IN_JSON
    }
    return create_model(
        name, __doc__="The record that `--format jsonl` writes.", notice=(str, ...), **json_fields
    )


ReadingRecord = _create_record_model("ReadingRecord", Reading)
CaptionRecord = _create_record_model("CaptionRecord", FigureReading)


class ErrorBody(BaseModel):
    """An error, as one line."""

    detail: str


class PatientBody(BaseModel):
    """A patient. The first five fields are the DICOM values, and the last two are formatted for people."""

    name: str
    id: str
    sex: str
    age: str
    birth_date: str
    display_name: str
    display_age: str


class ReviewBody(BaseModel):
    """A signed review."""

    reviewer: str
    time: datetime
    text: dict[str, str | list[str]]
    draft: dict[str, str | list[str]] = Field(description="The model's text at that time.")
    version: int | None = Field(description="The study's version when it was signed.")
    codes: dict[str, State] | None = Field(description="The confirmed coded findings. Null before 0.3.0.")
    agreement: dict[str, bool] = Field(description="Whether the signer agreed with the model's findings.")
    is_amendment: bool
    patient: PatientBody = Field(description="Whom it was signed for.")
    withdrawal: Withdrawal | None


class StudyBody(BaseModel):
    """A stored study. The fields from `status` to `model` are the latest reading, which no review changes."""

    id: str
    kind: StudyKind
    version: int
    received: datetime
    patient: PatientBody
    patient_conflict: bool = Field(
        description="The images name more than one patient, so it cannot be signed."
    )
    accession: str
    date: str
    time: str
    description: str
    body_part: str
    indication: str
    location: str
    images: list[str]
    views: list[str]
    image_sizes: list[tuple[int, int] | None] = Field(description="Each source image's rows and columns.")
    pixel_spacing: list[tuple[float, float] | None] = Field(
        description="Millimeters between rows and columns."
    )
    stage: Literal["waiting", "drafted", "reviewed"]
    level: Level | None = Field(description="The priority's level, unless the model assessed nothing.")
    flags: list[str] = Field(description="Why a person must look at the study.")
    set_aside: str | None = Field(description="Why the study is listed apart from the chest studies.")
    archived: bool = Field(description="It was backfilled, so it is not on the live list.")
    status: Status | None = None
    reason: str | None = None
    findings: _Stored[dict[str, Finding]] = {}
    other_findings: _Stored[dict[str, Finding]] = {}
    measurements: Measurements = Measurements()
    warnings: list[str] = []
    view: str | None = None
    report: Report | None = None
    priority: _Stored[Priority | None] = None
    caption: str | None = None
    concepts: list[Concept] = []
    model: ModelIdentity | None = None
    key_image: int = Field(description="The index of the image to show first.")
    heatmaps: dict[str, int] = Field(
        description="The index of the image that each finding's heat map covers."
    )
    times_read: int
    review: ReviewBody | None
    earlier_reviews: list[ReviewBody] = Field(description="Amended and withdrawn reviews, oldest first.")
    delivery: Delivery | None = Field(description="The delivery in the worst state.")
    deliveries: list[Delivery]
    notice: str = NOTICE


class WorklistBody(BaseModel):
    """One page of the worklist."""

    studies: list[StudyBody]
    total: int = Field(description="How many studies match.")
    counts: dict[str, int] = Field(description="Counts of all studies, whatever the filters.")


class NextStudyBody(BaseModel):
    """The most pressing open study, if there is one."""

    study: StudyBody | None


class PriorStudiesBody(BaseModel):
    """A patient's other studies."""

    studies: list[StudyBody]


class UploadBody(BaseModel):
    """The result of an upload."""

    studies: list[StudyBody]
    stored: int
    duplicates: int
    skipped: list[str] = Field(description="Files that are not images, such as an SR or a README.")


def build_study_body(study: StoredStudy) -> StudyBody:
    """Return the API's representation of `study`."""
    header, record = study.header, study.record
    headers = [image.header for image in study.images]
    indices = {image.path.name: index for index, image in enumerate(study.images)}
    heatmaps = {finding: indices[file_name] for finding, file_name in record.get("heatmaps", {}).items()}
    if study.kind is StudyKind.FIGURE:
        key_images = [indices[file_name] for file_name in record.get("images", ())]
    else:
        key_images = [*heatmaps.values(), *(i for i, item in enumerate(headers) if item.view in ("PA", "AP"))]
    reviews = [_build_review_body(study.kind, review) for review in study.reviews]
    current_review = reviews.pop() if study.review else None
    values: dict[str, Any] = {
        "id": study.id,
        "kind": study.kind,
        "version": study.version,
        "received": study.received,
        "patient": _build_patient_body(header),
        "patient_conflict": study.has_patient_conflict,
        "accession": header.accession,
        "date": header.date,
        "time": header.time,
        "description": header.description,
        "body_part": header.body_part,
        "indication": header.indication,
        "location": header.location,
        "images": [image.name for image in study.images],
        "views": [item.view for item in headers],
        "image_sizes": [(item.rows, item.columns) if item.rows else None for item in headers],
        "pixel_spacing": [
            (item.row_spacing, item.column_spacing) if item.row_spacing else None for item in headers
        ],
        "stage": _get_stage(study),
        "level": study.level,
        "flags": compute_flags(study),
        "set_aside": study.set_aside_reason,
        "archived": study.is_archived,
        "key_image": key_images[0] if key_images else 0,
        "heatmaps": heatmaps,
        "times_read": len(study.readings),
        "review": current_review,
        "earlier_reviews": reviews,
        "delivery": study.delivery,
        "deliveries": study.deliveries,
    }
    return StudyBody.model_validate({**record, **values})


def _get_stage(study: StoredStudy) -> str:
    if study.is_waiting:
        return "waiting"
    return "reviewed" if study.is_reviewed else "drafted"


def _build_patient_body(header: ImageHeader) -> PatientBody:
    return PatientBody(
        name=header.patient_name,
        id=header.patient_id,
        sex=header.sex,
        age=header.age,
        birth_date=header.birth_date,
        display_name=format_person_name(header.patient_name),
        display_age="" if header.age_years is None else format_age(header.age_years),
    )


def _build_review_body(kind: StudyKind, review: StoredReview) -> ReviewBody:
    return ReviewBody(
        reviewer=review.reviewer,
        time=review.time,
        text=dict(review.text),
        draft=get_draft_text(kind, review.reading.record),
        version=review.version,
        codes=None if review.codes is None else dict(review.codes),
        agreement=dict(review.agreement),
        is_amendment=bool(review.predecessor_uids),
        patient=_build_patient_body(review.header),
        withdrawal=review.withdrawal,
    )
