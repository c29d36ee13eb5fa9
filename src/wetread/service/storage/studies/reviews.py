"""Signing, amending and withdrawing reviews."""

import json
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wetread.errors import WetreadError
from wetread.formats.clinical.content import build_content
from wetread.observations import NO_FINDING, OBSERVATIONS, OPACITIES, OTHER_FINDINGS, PATHOLOGIES, State
from wetread.service.errors import ConflictError
from wetread.service.storage.files import FileStore
from wetread.service.storage.studies.changes import record_change
from wetread.service.storage.studies.headers import is_same_record
from wetread.service.storage.studies.triage import get_model_states
from wetread.service.storage.study import StoredReview, StoredStudy, StudyKind, load_study

_STALE_VERSION_MESSAGE = "the study has changed since it was opened; look at it again"


@dataclass(frozen=True)
class ReviewSubmission:
    """What a reviewer signs.

    Attributes:
        version: The version of the study that the reviewer saw.
        reviewer: The signer's name.
        text: The edited text fields. An omitted field keeps the current review's text, or else the draft's.
        codes: The coded findings that the reviewer confirmed. No other finding is coded.
        agreement: Explicit verdicts on the model's findings. Others are inferred from `codes`.
    """

    version: int
    reviewer: str
    text: Mapping[str, Any]
    codes: Mapping[str, State] = field(default_factory=dict)
    agreement: Mapping[str, bool] = field(default_factory=dict)


def get_draft_text(kind: StudyKind, record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the model's text in `record`, with the fields of a review of this `kind`."""
    if kind is StudyKind.FIGURE:
        concepts = [concept["cui"] for concept in record.get("concepts", ())]
        return {"caption": record.get("caption") or "", "concepts": concepts}
    return dict(record.get("report") or {"findings": "", "impression": ""})


def is_retry(study: StoredStudy, submission: ReviewSubmission) -> bool:
    """Return whether `submission` repeats the current review, as a client does after a lost response."""
    review = study.review
    return (
        review is not None
        and (review.version, review.reviewer) == (submission.version, submission.reviewer)
        and review.codes == submission.codes
        and all(review.text.get(name) == value for name, value in submission.text.items())
        and submission.agreement.items() <= review.agreement.items()
    )


def insert_review(
    db: sqlite3.Connection, files: FileStore, study: StoredStudy, submission: ReviewSubmission
) -> StoredStudy:
    """Store `submission` as the current review of `study`, and return the changed study.

    Raises:
        ConflictError: If the study has changed, is not read yet, or cannot be signed.
        WetreadError: If the submission is invalid.
    """
    _check_signable(study, submission.version)
    text = _merge_text(study, submission)
    model_states = get_model_states(study.record)
    _validate_codes(study, submission, model_states)
    predecessor_uids = [
        review.document_uid
        for review in study.reviews
        if review.document_uid and is_same_record(review.header, study.header)
    ]
    db.execute(
        "INSERT INTO reviews (study, reading, time, reviewer, text, version, codes, agreement, header,"
        " predecessor_uids) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            study.key,
            study.readings[-1].key,
            time.time(),
            submission.reviewer,
            json.dumps(text),
            study.version,
            json.dumps(submission.codes),
            json.dumps({**_infer_agreement(submission.codes, model_states), **submission.agreement}),
            study.header.to_json(),
            json.dumps(predecessor_uids),
        ),
    )
    signed_study = load_study(db, files, study.key)
    store_document_uid(db, signed_study, signed_study.reviews[-1])
    return record_change(db, files, study.key)


def store_document_uid(db: sqlite3.Connection, study: StoredStudy, review: StoredReview) -> None:
    """Store the UID of the documents of `review`, which an amendment needs after its images have changed."""
    if study.kind is StudyKind.CHEST:
        document_uid = build_content(*study.get_review_inputs(review)).uid
        db.execute("UPDATE reviews SET document_uid = ? WHERE key = ?", (document_uid, review.key))


def check_withdrawable(study: StoredStudy, version: int) -> StoredReview:
    """Return the current review of `study`.

    Raises:
        ConflictError: If there is none, or the study is no longer at `version`.
    """
    if study.review is None:
        raise ConflictError("the study has no review to withdraw")
    if study.version != version:
        raise ConflictError(_STALE_VERSION_MESSAGE)
    return study.review


def mark_withdrawn(db: sqlite3.Connection, review: StoredReview, user: str, reason: str) -> None:
    """Record that `user` withdrew `review` for `reason`. The review stays in the study's history."""
    db.execute(
        "UPDATE reviews SET withdrawn = ?, withdrawn_by = ?, withdrawal_reason = ? WHERE key = ?",
        (time.time(), user, reason, review.key),
    )


def _check_signable(study: StoredStudy, version: int) -> None:
    if not study.images:
        raise ConflictError("the study has no images left")
    if study.is_waiting:
        raise ConflictError("the study has an image that is not read yet; wait for its draft")
    if study.version != version:
        raise ConflictError(_STALE_VERSION_MESSAGE)
    if study.has_patient_conflict:
        raise ConflictError("the study's images belong to more than one patient; correct or remove one first")


def _merge_text(study: StoredStudy, submission: ReviewSubmission) -> dict[str, Any]:
    text = dict(study.review.text) if study.review else get_draft_text(study.kind, study.record)
    if unknown_fields := submission.text.keys() - text.keys():
        raise WetreadError(f"a {study.kind} study takes {' and '.join(text)}, not {min(unknown_fields)}")
    text.update(submission.text)
    if not submission.reviewer:
        raise WetreadError("a review needs the reviewer's name")
    if not any(text.values()):
        raise WetreadError("a review needs some text")
    return text


def _validate_codes(
    study: StoredStudy, submission: ReviewSubmission, model_states: Mapping[str, State]
) -> None:
    codes = submission.codes
    known_names = {*OBSERVATIONS, *OTHER_FINDINGS, *model_states} if study.kind is StudyKind.CHEST else set()
    if unknown_names := codes.keys() - known_names:
        raise WetreadError(f"codes: {min(unknown_names)[:64]!r} is not a finding of a {study.kind} study")
    if unknown_names := submission.agreement.keys() - model_states.keys():
        raise WetreadError(f"agreement: {min(unknown_names)[:64]!r} is not a finding of this reading")
    for name, state, excluded_names in (
        (NO_FINDING, State.PRESENT, PATHOLOGIES),
        ("Lung Opacity", State.ABSENT, OPACITIES),
    ):
        for excluded_name in excluded_names:
            if codes.get(name) is state and codes.get(excluded_name, State.ABSENT).positive:
                raise WetreadError(
                    f"codes: {name} cannot be {state} if {excluded_name} is {codes[excluded_name]}"
                )


def _infer_agreement(codes: Mapping[str, State], model_states: Mapping[str, State]) -> dict[str, bool]:
    """Compare each code with the model's state, where the model suspected or ruled out the finding."""
    return {
        name: codes[name].positive == state.positive
        for name, state in model_states.items()
        if name in codes and (state.positive or state is State.ABSENT)
    }
