"""Signing, amending and withdrawing."""

import pytest
from support.serving.service import (
    REVIEW_TEXT,
    add_drafted_study,
    create_image,
    list_study_ids,
    read_waiting_studies,
    sign_study,
)

from wetread.observations import State
from wetread.service.errors import ConflictError
from wetread.service.storage.studies.reviews import ReviewSubmission


def test_review_survives_late_image(store):
    add_drafted_study(store, create_image())
    assert sign_study(store).is_reviewed
    store.add_files([("late", create_image(number=2))])
    with pytest.raises(ConflictError):
        sign_study(store)
    read_waiting_studies(store, Cardiomegaly=0.9)
    study = store.get_study("1.2.3")
    reading, sources, review = study.get_document_inputs()
    assert (study.level, list_study_ids(store, show="flagged")) == ("soon", ["1.2.3"])
    assert (reading.priority.level, len(sources), review.report.impression) == ("routine", 1, "Effusion.")
    assert len(sign_study(store).get_document_inputs()[1]) == 2


def test_review_retry_is_idempotent_but_other_submission_conflicts(store):
    version = store.get_study(add_drafted_study(store, create_image())).version
    for _ in range(2):
        store.add_review("1.2.3", ReviewSubmission(version, "Ada", REVIEW_TEXT))
    for submission in (
        ReviewSubmission(version, "Bo", REVIEW_TEXT),
        ReviewSubmission(version, "Ada", {"findings": "Other."}),
        ReviewSubmission(version, "Ada", REVIEW_TEXT, codes={"Edema": State.ABSENT}),
    ):
        with pytest.raises(ConflictError):
            store.add_review("1.2.3", submission)
    assert [review.reviewer for review in store.get_study("1.2.3").reviews] == ["Ada"]


def test_review_of_deleted_study_does_not_apply_to_replacement(store):
    version = store.get_study(add_drafted_study(store, create_image())).version
    store.delete_study("1.2.3")
    add_drafted_study(store, create_image())
    with pytest.raises(ConflictError):
        store.add_review("1.2.3", ReviewSubmission(version, "Ada", REVIEW_TEXT))


def test_review_infers_agreement_from_codes(store):
    add_drafted_study(store, create_image(), Edema=0.9, Cardiomegaly=0.9)
    codes = {"Edema": State.ABSENT, "Cardiomegaly": State.UNCERTAIN, "Fracture": State.PRESENT}
    review = sign_study(store, codes=codes, agreement={"Fracture": True, "Pneumonia": False}).review
    assert review.agreement == {"Edema": False, "Cardiomegaly": True, "Fracture": True, "Pneumonia": False}


def test_withdrawal_reopens_study_and_next_review_amends(store):
    add_drafted_study(store, create_image(), Edema=0.9)
    signed_study = sign_study(store)
    for _ in range(2):
        study = store.withdraw_review("1.2.3", signed_study.version, "Bo", "wrong study")
    assert (study.review, study.get_document_inputs()[2]) == (None, None)
    assert (study.reviews[0].withdrawal.user, study.reviews[0].withdrawal.reason) == ("Bo", "wrong study")
    assert list_study_ids(store, show="flagged", finding="Edema") == ["1.2.3"]
    with pytest.raises(ConflictError, match="no review"):
        store.withdraw_review("1.2.3", study.version, "Bo")
    assert sign_study(store).review.predecessor_uids == (signed_study.review.document_uid,)
    with pytest.raises(ConflictError, match="has changed"):
        store.withdraw_review("1.2.3", signed_study.version, "Bo")
