"""The worker that reads the store's studies when they are due."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Self

from wetread.imaging import Study
from wetread.service.errors import StorageError
from wetread.service.logs import log_exception
from wetread.service.storage.store import Store
from wetread.service.storage.studies.serialization import serialize_reading
from wetread.service.storage.study import StoredStudy, StudyKind
from wetread.service.workers.batcher import (
    MAX_BATCH_SIZE,
    AnyModel,
    AnyReading,
    Batcher,
    create_error_reading,
)

MAX_READING_ATTEMPTS = 4

_MAX_CLAIMED_STUDIES = 3 * MAX_BATCH_SIZE
_POLL_SECONDS = 0.25
_RETRY_SECONDS = 5

_logger = logging.getLogger(__name__)


class ReadingWorker:
    """A context manager that reads due studies in the background.

    Args:
        store: An exclusively opened store.
        models: The model for each kind of study.
        on_batch: Called with the readings of each batch.

    Attributes:
        batchers: The batcher of each model.
        next_save: Completes when readings are next saved, and is then replaced.
    """

    def __init__(
        self,
        store: Store,
        models: Mapping[StudyKind, AnyModel],
        on_batch: Callable[[Sequence[AnyReading]], None] = lambda _: None,
    ) -> None:
        self.batchers = {kind: Batcher(model, on_batch) for kind, model in models.items()}
        self.next_save: Future[None] = Future()
        self._store = store
        self._wakeup_event = store.subscribe()
        self._stop_event = threading.Event()
        self._claimed_studies: dict[Future[AnyReading], StoredStudy] = {}
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._wakeup_event.set()
        self._thread.join()
        for batcher in self.batchers.values():
            batcher.close()
        try_step(self._save_finished_readings, "saving readings")

    def _run(self) -> None:
        while not self._stop_event.is_set():
            self._wakeup_event.clear()
            if try_step(self._update_queue, "updating the reading queue"):
                self._wakeup_event.wait(_POLL_SECONDS)
            else:
                self._stop_event.wait(_RETRY_SECONDS)

    def _update_queue(self) -> None:
        self._save_finished_readings()
        claims = self._store.claim_studies(_MAX_CLAIMED_STUDIES - len(self._claimed_studies))
        for kind, batcher in self.batchers.items():
            studies = []
            for study, attempts in claims:
                if study.kind is kind and attempts < MAX_READING_ATTEMPTS:
                    studies.append(study)
                elif study.kind is kind:
                    reason = f"the service stopped each of the {attempts} times that it read this study"
                    failure: Future[AnyReading] = Future()
                    failure.set_result(create_error_reading(batcher.model, create_model_input(study), reason))
                    self._claimed_studies[failure] = study
            futures = batcher.submit_studies(list(map(create_model_input, studies)))
            for study, future in zip(studies, futures, strict=True):
                self._claimed_studies[future] = study
                future.add_done_callback(lambda _: self._wakeup_event.set())

    def _save_finished_readings(self) -> None:
        finished = {future: study for future, study in self._claimed_studies.items() if future.done()}
        if not finished:
            return
        self._store.save_readings(
            [
                (study, serialize_reading(future.result(), study.image_names))
                for future, study in finished.items()
            ]
        )
        for future in finished:
            del self._claimed_studies[future]
        completed_save, self.next_save = self.next_save, Future()
        completed_save.set_result(None)


def create_model_input(study: StoredStudy) -> Study:
    """Return `study` in the form that a model reads."""
    return Study(study.id, tuple(image.path for image in study.images))


def try_step(step: Callable[[], object], operation: str) -> bool:
    """Call `step`, log any exception as a failure of `operation`, and return whether it succeeded."""
    try:
        step()
    except StorageError as error:
        _logger.error("%s", error)
    except Exception as error:
        log_exception(operation, error)
    else:
        return True
    return False
