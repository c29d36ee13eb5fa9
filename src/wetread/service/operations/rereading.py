"""The function of `wetread reread`."""

import os
from dataclasses import asdict
from datetime import date
from itertools import islice
from pathlib import Path

from wetread.inference.backends.selection import select_backend
from wetread.inference.chest.model import Model
from wetread.inference.model_directory import find_model
from wetread.service.logs import suppress_dicom_logging
from wetread.service.storage.audit import COMMAND_LINE_USER, AuditAction, AuditEvent
from wetread.service.storage.store import open_existing_store
from wetread.service.storage.studies.serialization import serialize_reading
from wetread.service.storage.study import StoredStudy, StudyKind
from wetread.service.workers.batcher import MAX_BATCH_SIZE, read_batch
from wetread.service.workers.reading import create_model_input
from wetread.utils.progress import ProgressReporter


def reread_studies(
    data: str | os.PathLike[str],
    model: str | Path = "chest",
    *,
    device: str = "auto",
    wording: str | Path | None = None,
    since: date | None = None,
    send: bool = False,
) -> int:
    """Read a store's unsigned chest studies again with another model. The service may be running.

    Signed studies and earlier drafts are not changed. A study whose latest draft is by this model is
    skipped, so an interrupted call can be repeated.

    Args:
        data: The store's directory.
        model: The chest model's name or directory.
        device: Where the model runs.
        wording: A TOML file that overrides the wording of drafts.
        since: If given, only studies received on this date (UTC) or later are read.
        send: Whether the new drafts are queued for the studies' destinations.

    Returns:
        The number of studies that got a new draft.

    Raises:
        WetreadError: If `data` is not a store or the model cannot be loaded.
    """
    with (
        suppress_dicom_logging(),
        open_existing_store(data) as store,
        ProgressReporter().track_task("Reading") as advance_progress,
    ):
        chest_model = Model(find_model(model), engine=select_backend(None, device), wording=wording)
        identity = chest_model.identity

        def needs_reading(study: StoredStudy) -> bool:
            if study.review or study.is_waiting or not study.record:
                return False
            return study.record["model"] != asdict(identity) and study.received.date() >= (since or date.min)

        detail = f"model {identity.name} {identity.version}"
        store.audit.record_events(
            [AuditEvent(user=COMMAND_LINE_USER, action=AuditAction.REREAD, detail=detail)]
        )
        studies = filter(needs_reading, store.worklist.iterate_studies(StudyKind.CHEST, reviewed=False))
        saved_count = 0
        while batch := list(islice(studies, MAX_BATCH_SIZE)):
            readings = read_batch(chest_model, list(map(create_model_input, batch)))
            results = [
                (study, serialize_reading(reading, study.image_names))
                for study, reading in zip(batch, readings, strict=True)
            ]
            saved_count += store.save_readings(results, deliver=send)
            for _ in batch:
                advance_progress()
        return saved_count
