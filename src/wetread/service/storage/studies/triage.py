"""A study's rank in the worklist, its flags, and the derived columns by which it is filtered."""

import sqlite3
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any

from wetread.language.labeler import label
from wetread.observations import FINDINGS, NO_FINDING, OTHER_FINDINGS, State
from wetread.records.base import Status
from wetread.service.storage.audit import SYSTEM_USER
from wetread.service.storage.studies.search import build_search_text, update_search_words
from wetread.service.storage.study import StoredStudy, StudyKind

# A finding's index is its bit in the stored column `studies.findings`, so new names are only appended.
FILTERABLE_FINDINGS = (*FINDINGS, *OTHER_FINDINGS)


class WorklistRank(IntEnum):
    """The worklist's order, stored in `studies.place`. Unassessed studies come right after urgent ones."""

    URGENT = 0
    FLAGGED = 1
    SOON = 2
    WAITING = 3
    ROUTINE = 4
    FIGURE = 5
    REVIEWED = 6
    SET_ASIDE = 7
    ARCHIVED = 8


def compute_flags(study: StoredStudy) -> list[str]:
    """Return each reason why a person must look at `study` whatever its priority."""
    flags = ["Its images name more than one patient."] if study.has_patient_conflict else []
    if study.is_reviewed or study.set_aside_reason:
        return flags
    if study.review:
        flags.append("An image arrived after the review.")
    elif study.reviews and (withdrawal := study.reviews[-1].withdrawal):
        is_automatic = withdrawal.user == SYSTEM_USER
        flags.append(
            f"The review no longer applies: {withdrawal.reason}."
            if is_automatic
            else "The review was withdrawn."
        )
    if record := study.record:
        if record["status"] == Status.REFUSED:
            flags.append(f"Refused: {record['reason']}")
        elif record["status"] == Status.ERROR:
            flags.append(f"Not read: {record['reason']}")
        elif study.kind is StudyKind.CHEST and study.level is None:
            flags.append("The model assessed no finding.")
        flags += record.get("warnings", ())
    return flags


def compute_rank(study: StoredStudy) -> WorklistRank:
    """Return the most pressing rank that applies to `study`."""
    if study.is_reviewed and not study.has_patient_conflict:
        return WorklistRank.REVIEWED
    if study.is_archived:
        return WorklistRank.ARCHIVED
    if study.set_aside_reason:
        return WorklistRank.SET_ASIDE
    ranks = [WorklistRank[study.level.name] if study.level else WorklistRank.FIGURE]
    if compute_flags(study):
        ranks.append(WorklistRank.FLAGGED)
    if study.is_waiting:
        ranks.append(WorklistRank.WAITING)
    return min(ranks)


def get_model_states(record: Mapping[str, Any]) -> dict[str, State]:
    """Return the state of each finding and other finding in a reading's `record`."""
    findings = {**record.get("findings", {}), **record.get("other_findings", {})}
    return {name: State(finding["state"]) for name, finding in findings.items()}


def select_positive_findings(states: Mapping[str, State]) -> list[str]:
    """Return the names in `states` that are present or uncertain, except "No Finding"."""
    return [name for name, state in states.items() if state.positive and name != NO_FINDING]


def compute_searchable_findings(study: StoredStudy) -> list[str]:
    """Return the findings by which `study` is found: the signer's once it is reviewed, else the model's.

    The labeler supplies what the signer wrote but did not code. Its labels never reach a document.
    """
    names = [] if study.is_reviewed else select_positive_findings(get_model_states(study.record))
    if study.review and study.kind is StudyKind.CHEST:
        labels = label("\n\n".join(study.review.text.values()))
        states = {name: text_label.state for name, text_label in labels.items()}
        names += select_positive_findings({**states, **(study.review.codes or {})})
    return names


def compute_finding_mask(names: Iterable[str]) -> int:
    """Return the bit mask of those `names` that are in `FILTERABLE_FINDINGS`."""
    return sum(1 << FILTERABLE_FINDINGS.index(name) for name in set(names) if name in FILTERABLE_FINDINGS)


def update_triage_columns(db: sqlite3.Connection, study: StoredStudy) -> None:
    """Write the derived columns of `study`."""
    rank, header, findings = compute_rank(study), study.header, compute_searchable_findings(study)
    if rank is WorklistRank.REVIEWED:
        score = study.reviews[-1].time.timestamp()
    elif rank > WorklistRank.REVIEWED:
        score = study.received.timestamp()
    else:
        score = study.record["priority"]["score"] if study.level else 0
    fields = [header.patient_name, header.patient_id, header.accession, header.description, *findings]
    if study.images and not header.study_uid:
        fields.append(study.images[0].name)
    if study.review:
        fields += [study.review.reviewer, study.review.text.get("caption", "")]
    if not study.is_reviewed:
        fields.append(study.record.get("caption") or "")
    # Each patient of a conflicting study must be found.
    fields += dict.fromkeys(
        f"{image.header.patient_name} {image.header.patient_id}" for image in study.images
    )
    search_text = build_search_text(fields)
    update_search_words(db, study.key, search_text)
    db.execute(
        "UPDATE studies SET place = ?, score = ?, level = ?, flagged = ?, findings = ?, search = ?,"
        " study_date = ?, patient_id = ? WHERE key = ?",
        (
            rank,
            score,
            study.level,
            rank <= WorklistRank.FLAGGED and bool(compute_flags(study)),
            compute_finding_mask(findings),
            search_text,
            header.date and header.date + header.time,
            header.patient_key,
            study.key,
        ),
    )
