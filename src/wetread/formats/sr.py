"""A reading as a DICOM Comprehensive SR that follows TID 2000, the Basic Diagnostic Imaging Report."""

from collections.abc import Iterable, Iterator, Sequence

from pydicom import Dataset
from pydicom.sr.codedict import codes as standard_codes
from pydicom.uid import UID, ComprehensiveSRStorage, SecondaryCaptureImageStorage

from wetread.errors import require_extra
from wetread.formats.clinical import codes
from wetread.formats.clinical.content import DocumentContent, DocumentStatus, build_content
from wetread.formats.clinical.dicom_objects import (
    create_reference,
    finalize_dataset,
    format_series_description,
    get_equipment_arguments,
)
from wetread.formats.clinical.identifiers import derive_model_uid, derive_series_uid
from wetread.formats.clinical.source_metadata import SourceInstance
from wetread.formats.clinical.text import sanitize_person_name, to_long_string
from wetread.imaging import ImageSource
from wetread.records.chest import NOTICE, Reading, Review

with require_extra("DICOM SR", "sr"):
    from highdicom import sr
    from highdicom.coding_schemes import CodingSchemeIdentificationItem

_UNSIGNED_SERIES_NUMBER = 9000
_SIGNED_SERIES_NUMBER = 9001
_DESCRIPTIONS = {
    DocumentStatus.DRAFT: "unreviewed draft",
    DocumentStatus.UNREAD: "NOT READ",
    DocumentStatus.SIGNED: "accepted report",
    DocumentStatus.AMENDED: "amended report",
    DocumentStatus.WITHDRAWN: "report WITHDRAWN",
}

_CONTAINS = "CONTAINS"
_HAS_CONCEPT_MODIFIER = "HAS CONCEPT MOD"
_HAS_OBSERVATION_CONTEXT = "HAS OBS CONTEXT"
_INFERRED_FROM = "INFERRED FROM"
_SELECTED_FROM = "SELECTED FROM"

_DCM = standard_codes.DCM
_LOINC = standard_codes.LN
_NO_UNITS = sr.CodedConcept("1", "UCUM", "no units")
_ENGLISH = sr.CodedConcept("en", "RFC5646", "English")


def structured_report(
    reading: Reading, sources: Sequence[ImageSource], review: Review | None = None
) -> Dataset:
    """Create the SR of a reading, in the study of its images.

    Args:
        reading: The model's reading.
        sources: The study's images, in the order of `reading.images`.
        review: The signed report. Without one, the SR is preliminary and unverified.

    Returns:
        The SR.

    Raises:
        InputError: The images belong to different patients.
    """
    return create_sr(build_content(reading, sources, review))


def create_sr(content: DocumentContent) -> Dataset:
    """Return the SR of the document `content`."""
    sources, is_signed = content.sources, content.reviewer is not None
    # highdicom takes the study from a first image of a class that it knows, which may not exist.
    placeholder = SourceInstance(sources.study_uid, content.uid, SecondaryCaptureImageStorage, content.uid)
    predecessors = [
        create_reference(
            SourceInstance(sources.study_uid, derive_series_uid(uid), ComprehensiveSRStorage, uid)
        )
        for uid in content.predecessor_uids
    ]
    document = sr.ComprehensiveSR(
        evidence=[create_reference(instance) for instance in (placeholder, *sources.instances)],
        content=_create_content_tree(content),
        series_instance_uid=derive_series_uid(content.uid),
        series_number=_SIGNED_SERIES_NUMBER if is_signed else _UNSIGNED_SERIES_NUMBER,
        series_description=format_series_description(content, _DESCRIPTIONS[content.status]),
        sop_instance_uid=content.uid,
        instance_number=1,
        is_complete=is_signed,
        is_final=is_signed,
        previous_versions=predecessors or None,
        coding_schemes=[
            CodingSchemeIdentificationItem(codes.LOCAL_SCHEME, name="wetread", uid=codes.LOCAL_SCHEME_UID)
        ],
        **get_equipment_arguments(content),
    )
    evidence_series = document.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    del evidence_series[0]  # The placeholder's.
    if not evidence_series:
        del document.CurrentRequestedProcedureEvidenceSequence
    if content.reviewer:
        verifier = Dataset()
        verifier.VerifyingObserverName = _to_person_name(content.reviewer)
        verifier.VerifyingObserverIdentificationCodeSequence = []
        verifier.VerifyingOrganization = sources.institution or "Unknown"
        verifier.VerificationDateTime = f"{content.time:%Y%m%d%H%M%S%z}"
        document.VerificationFlag = "VERIFIED"
        document.VerifyingObserverSequence = [verifier]
    finalize_dataset(document, content)
    return document


def _create_content_tree(content: DocumentContent) -> sr.ContentItem:
    sources = content.sources
    study_line = "" if sources.is_dicom_study else f"Study: {content.study}"
    results_heading = codes.CONFIRMED_FINDINGS if content.has_confirmed_findings else codes.MODEL_RESULTS
    sections = [
        (
            _LOINC.Summary,
            _create_text_items(_DCM.Comment, content.status_text, *content.warning_lines, NOTICE),
        ),
        (_LOINC.Findings, _create_text_items(_DCM.Finding, content.report.findings, content.caveat)),
        (_LOINC.Impressions, _create_text_items(_DCM.Impression, content.report.impression)),
        (_to_concept(results_heading), list(_create_result_items(content))),
        (
            _LOINC.CurrentProcedureDescriptions,
            _create_text_items(_DCM.ProcedureDescription, study_line, *content.source_file_lines)
            + [_create_image_item(image, _CONTAINS) for image in sources.instances if _is_image_class(image)],
        ),
    ]
    containers = [
        _set_children(sr.ContainerContentItem(heading, False, relationship_type=_CONTAINS), items)
        for heading, items in sections
        if items
    ]
    language = sr.CodeContentItem(_DCM.LanguageOfContentItemAndDescendants, _ENGLISH, _HAS_CONCEPT_MODIFIER)
    root = sr.ContainerContentItem(_LOINC.DiagnosticImagingReport, False, template_id="2000")
    return _set_children(root, [language, *_create_observer_items(content), *containers])


def _create_observer_items(content: DocumentContent) -> list[sr.ContentItem]:
    if content.reviewer and not content.is_legacy:
        # The name is set afterwards, since highdicom would quote one with a single component in a warning.
        name_item = sr.PnameContentItem(_DCM.PersonObserverName, "^", _HAS_OBSERVATION_CONTEXT)
        name_item["PersonName"].value = _to_person_name(content.reviewer)
        return [sr.CodeContentItem(_DCM.ObserverType, _DCM.Person, _HAS_OBSERVATION_CONTEXT), name_item]
    return [
        sr.CodeContentItem(_DCM.ObserverType, _DCM.Device, _HAS_OBSERVATION_CONTEXT),
        sr.UIDRefContentItem(
            _DCM.DeviceObserverUID, derive_model_uid(content.model), _HAS_OBSERVATION_CONTEXT
        ),
        sr.TextContentItem(_DCM.DeviceObserverName, "wetread", _HAS_OBSERVATION_CONTEXT),
    ]


def _create_result_items(content: DocumentContent) -> Iterator[sr.ContentItem]:
    """A finding is its item's name and the state is the value, so no viewer can omit an "absent"."""
    if not content.has_confirmed_findings:
        yield from _create_text_items(_DCM.AlgorithmName, content.model.name)
        yield from _create_text_items(_DCM.AlgorithmVersion, content.model.version)
    if priority := content.priority:
        item = _create_code_item(codes.PRIORITY, codes.get_priority_code(priority.level), _CONTAINS)
        yield _set_children(
            item, [_create_numeric_item(codes.PRIORITY_SCORE, priority.score, _INFERRED_FROM)]
        )
    for name, finding in content.coded_findings.items():
        qualifiers = codes.get_qualifier_codes(finding).items()
        children = [_create_code_item(concept, value, _HAS_CONCEPT_MODIFIER) for concept, value in qualifiers]
        if finding.probability is not None:
            children.append(_create_numeric_item(codes.PROBABILITY, finding.probability, _INFERRED_FROM))
        children += _create_coordinate_items(content, name, _DCM.ImageRegion)
        item = _create_code_item(codes.get_finding_code(name), codes.STATE_CODES[finding.state], _CONTAINS)
        yield _set_children(item, children)
    if content.cardiothoracic_ratio is not None:
        item = _create_numeric_item(codes.CARDIOTHORACIC_RATIO, content.cardiothoracic_ratio, _CONTAINS)
        yield _set_children(item, _create_coordinate_items(content, None, _DCM.Path))
        yield from _create_text_items(_DCM.Comment, content.ratio_comment)


def _create_coordinate_items(
    content: DocumentContent, finding_name: str | None, concept: sr.CodedConcept
) -> list[sr.ContentItem]:
    return [
        _set_children(
            sr.ScoordContentItem(concept, "POLYLINE", polyline, relationship_type=_INFERRED_FROM),
            [_create_image_item(annotation.instance, _SELECTED_FROM)],
        )
        for annotation in content.annotations
        if annotation.finding == finding_name and _is_image_class(annotation.instance)
        for polyline in annotation.polylines
    ]


def _create_code_item(name: codes.Code, value: codes.Code, relationship: str) -> sr.ContentItem:
    return sr.CodeContentItem(_to_concept(name), _to_concept(value), relationship)


def _create_numeric_item(name: codes.Code, value: float, relationship: str) -> sr.ContentItem:
    item = sr.NumContentItem(_to_concept(name), float(value), _NO_UNITS, relationship_type=relationship)
    item.MeasuredValueSequence[0].NumericValue = f"{value:.4f}"
    return item


def _create_text_items(name: sr.CodedConcept, *texts: str) -> list[sr.ContentItem]:
    return [sr.TextContentItem(name, text.replace("\n", "\r\n"), _CONTAINS) for text in texts if text]


def _create_image_item(instance: SourceInstance, relationship: str) -> sr.ContentItem:
    name = _DCM.SourceOfMeasurement
    return sr.ImageContentItem(name, instance.class_uid, instance.uid, relationship_type=relationship)


def _is_image_class(instance: SourceInstance) -> bool:
    """Readers reject an IMAGE item of any other class. Such an instance is still listed as evidence."""
    sop_class = UID(instance.class_uid)
    return "Image Storage" in sop_class.name and not sop_class.is_retired


def _set_children(parent: sr.ContentItem, children: Iterable[sr.ContentItem]) -> sr.ContentItem:
    if children := list(children):
        parent.ContentSequence = sr.ContentSequence(children)
    return parent


def _to_concept(code: codes.Code) -> sr.CodedConcept:
    return sr.CodedConcept(*code)


def _to_person_name(reviewer: str) -> str:
    return to_long_string(sanitize_person_name(reviewer.replace("=", " "))) or "Unnamed"
