"""What a clinical document says, independent of its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from wetread.formats.clinical.annotations import Annotation, build_annotations
from wetread.formats.clinical.identifiers import derive_document_uid
from wetread.formats.clinical.source_metadata import SourceMetadata, read_source_metadata
from wetread.formats.clinical.text import sanitize_text
from wetread.formats.readings import format_caveat, format_ratio
from wetread.imaging import ImageSource
from wetread.language.labeler import label
from wetread.observations import FINDINGS, OBSERVATIONS, State
from wetread.records.base import ModelIdentity, replace_names
from wetread.records.chest import NOTICE, Finding, Priority, Projection, Reading, Report, Review


class DocumentStatus(StrEnum):
    """The kind of a document."""

    DRAFT = "draft"
    UNREAD = "unread"
    SIGNED = "signed"
    AMENDED = "amended"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True, kw_only=True)
class DocumentContent:
    """The content of one document. All its text is valid in DICOM, FHIR and HL7.

    Attributes:
        uid: The document's UID, which is the same for the same content.
        status: Its kind.
        status_text: A sentence that says who wrote it.
        study: The study's id.
        sources: The patient, the study and the images.
        model: The model that read the study.
        report: The text.
        time: When it was signed, or else when it was built.
        findings: The CheXpert observations. Only a legacy document has None, for one that it omits.
        other_findings: The further findings.
        cardiothoracic_ratio: A draft's measurement.
        view: The projection that it was measured on.
        warnings: A draft's warnings.
        priority: A draft's priority, unless the model assessed nothing.
        annotations: A draft's outlines and lines.
        reviewer: The signer.
        predecessor_uids: The documents that this one amends or withdraws, oldest first.
        is_legacy: Whether it is a review without recorded findings, which keeps the form of release 0.2.0.
    """

    uid: str = ""
    status: DocumentStatus
    status_text: str
    study: str
    sources: SourceMetadata
    model: ModelIdentity
    report: Report
    time: datetime = field(default_factory=lambda: datetime.now().astimezone())
    findings: Mapping[str, Finding | None] = field(default_factory=dict)
    other_findings: Mapping[str, Finding] = field(default_factory=dict)
    cardiothoracic_ratio: float | None = None
    view: Projection | None = None
    warnings: tuple[str, ...] = ()
    priority: Priority | None = None
    annotations: tuple[Annotation, ...] = ()
    reviewer: str | None = None
    predecessor_uids: tuple[str, ...] = ()
    is_legacy: bool = False

    @property
    def coded_findings(self) -> dict[str, Finding]:
        """Every finding that has a state."""
        findings = {**self.findings, **self.other_findings}
        return {name: finding for name, finding in findings.items() if finding}

    @property
    def has_confirmed_findings(self) -> bool:
        """Whether the signer, and not the model, is the author of the coded findings."""
        return self.reviewer is not None and not self.is_legacy

    @property
    def caveat(self) -> str:
        """What a draft does not rule out. A signer has looked for these findings."""
        return "" if self.reviewer else format_caveat(self.findings)

    @property
    def ratio_text(self) -> str:
        """The cardiothoracic ratio with its name, qualified on an AP view, or an empty string."""
        if self.cardiothoracic_ratio is None:
            return ""
        return f"Cardiothoracic ratio {format_ratio(self.cardiothoracic_ratio, self.view)}"

    @property
    def ratio_comment(self) -> str:
        """The text that must accompany the ratio where that is a bare number."""
        return self.ratio_text if self.view == "AP" else ""

    @property
    def warning_lines(self) -> list[str]:
        """The warnings, as a reader sees them."""
        return [f"Warning: {warning}" for warning in self.warnings]

    @property
    def source_file_lines(self) -> list[str]:
        """A line for each source file that cannot be referenced by UID."""
        return [f"Source file: {description}" for description in self.sources.file_descriptions]

    @property
    def paragraphs(self) -> list[str]:
        """The whole document as plain text."""
        sections = {"FINDINGS": self.report.findings, "IMPRESSION": self.report.impression}
        paragraphs = [
            self.status_text,
            *self.warning_lines,
            *(f"{heading}: {text}" for heading, text in sections.items() if text),
            self.caveat,
            *self.source_file_lines,
            f"Model: {self.model.name} {self.model.version}. {NOTICE}",
        ]
        return [paragraph for paragraph in paragraphs if paragraph]


def build_content(reading: Reading, images: Sequence[ImageSource], review: Review | None) -> DocumentContent:
    """Build the content of a study's document.

    Args:
        reading: The model's reading.
        images: The study's images, in the order of `reading.images`.
        review: The signed report, which replaces the draft.

    Returns:
        The content of the signed report if there is one, else of the draft, else of a notice that the study
        was not read.

    Raises:
        InputError: The images belong to different patients.
    """
    reason = _hide_paths(reading.reason or "", reading.images)
    content = DocumentContent(
        status=DocumentStatus.UNREAD,
        status_text=f"Not read ({reading.status}). Nothing has been ruled out.",
        study=sanitize_text(reading.id),
        sources=read_source_metadata(reading.id, images, reading.images),
        model=ModelIdentity(sanitize_text(reading.model.name), sanitize_text(reading.model.version)),
        report=Report("", sanitize_text(f"NOT READ: a person must look at this study. {reason}")),
    )
    if review:
        content = _add_review(content, reading, review)
    elif reading.report:
        content = _add_draft(content, reading, reading.report, images)
    return replace(content, uid=derive_document_uid(content))


def build_withdrawal(
    study_id: str, sources: SourceMetadata, model: ModelIdentity, withdrawn_uid: str
) -> DocumentContent:
    """Build a notice that an earlier document is invalid. It repeats none of that document's text.

    Args:
        study_id: The study's id.
        sources: The patient and the study to file the notice under.
        model: The model that read the study.
        withdrawn_uid: The earlier document's UID.

    Returns:
        The notice's content.
    """
    content = DocumentContent(
        status=DocumentStatus.WITHDRAWN,
        status_text="Withdrawn. Nothing has been ruled out.",
        study=sanitize_text(study_id),
        sources=replace(sources, instances=()),  # The images may have been rejected or moved.
        model=model,
        report=Report("", "WITHDRAWN: disregard the earlier wetread report of this study."),
        predecessor_uids=(withdrawn_uid,),
    )
    return replace(content, uid=derive_document_uid(content))


def _add_draft(
    content: DocumentContent, reading: Reading, report: Report, images: Sequence[ImageSource]
) -> DocumentContent:
    is_assessed = any(finding.state is not State.NOT_ASSESSED for finding in reading.findings.values())
    return replace(
        content,
        status=DocumentStatus.DRAFT,
        status_text="Draft written by a model. No person has reviewed it.",
        report=_sanitize_report(report),
        findings=reading.findings,
        other_findings=reading.other_findings,
        cardiothoracic_ratio=reading.measurements.cardiothoracic_ratio,
        view=reading.view,
        warnings=tuple(sanitize_text(_hide_paths(warning, reading.images)) for warning in reading.warnings),
        priority=reading.priority if is_assessed else None,
        annotations=build_annotations(reading, images, content.sources),
    )


def _add_review(content: DocumentContent, reading: Reading, review: Review) -> DocumentContent:
    reviewer = " ".join(sanitize_text(review.reviewer).split()) or "Unnamed"
    time = review.time if review.time.tzinfo else review.time.astimezone()
    signature = f"by {reviewer} on {time:%Y-%m-%d %H:%M %z}."
    confirmed_findings = review.findings or {}
    content = replace(
        content,
        status=DocumentStatus.SIGNED,
        status_text=f"Accepted {signature}",
        report=_sanitize_report(review.report),
        time=time,
        findings={name: confirmed_findings[name] for name in OBSERVATIONS if name in confirmed_findings},
        other_findings={name: item for name, item in confirmed_findings.items() if name not in OBSERVATIONS},
        reviewer=reviewer,
        predecessor_uids=tuple(review.predecessor_uids),
    )
    if review.predecessor_uids:
        status_text = f"Amended {signature} This replaces the earlier signed report."
        return replace(content, status=DocumentStatus.AMENDED, status_text=status_text)
    if review.findings is None:
        sources = replace(
            content.sources,
            patient_id_issuer=None,
            accession_issuer=None,
            timezone_offset="",
            file_descriptions=(),
        )
        return replace(content, sources=sources, findings=_infer_findings(reading, review), is_legacy=True)
    return content


def _infer_findings(reading: Reading, review: Review) -> Mapping[str, Finding | None]:
    """Keep a model's finding if the signed text is the draft's, or states the finding's state."""
    report, draft = review.report, reading.report
    if draft and _split_words(draft) == _split_words(report):
        return reading.findings
    labels = label(f"{report.findings}\n\n{report.impression}")
    stated = {name: text_label.state for name, text_label in labels.items() if name in FINDINGS}
    return {name: item if stated.get(name) is item.state else None for name, item in reading.findings.items()}


def _split_words(report: Report) -> tuple[list[str], list[str]]:
    return report.findings.split(), report.impression.split()


def _sanitize_report(report: Report) -> Report:
    return Report(sanitize_text(report.findings), sanitize_text(report.impression))


def _hide_paths(message: str, image_names: Sequence[str]) -> str:
    return replace_names(
        message, {f"{name}: ": f"Image {number}: " for number, name in enumerate(image_names, 1)}
    )
