"""Dynamic batching: concurrent callers that each submit one study share the model's batches."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from wetread.imaging import Study
from wetread.imaging.loader import get_source_name
from wetread.inference.chest.model import Model
from wetread.inference.figures.model import FigureModel
from wetread.records.base import Status
from wetread.records.chest import Reading
from wetread.records.figures import FigureReading
from wetread.service.logs import log_exception

AnyModel = Model | FigureModel
AnyReading = Reading | FigureReading

MAX_BATCH_SIZE = 16

_THREAD_COUNT = 2  # one batch is decoded and encoded while the other's text is generated


class Batcher:
    """Reads whatever is queued when a thread becomes free, so a single study is never delayed.

    Args:
        model: The model that reads the studies.
        on_batch: Called with the readings of each batch.
    """

    def __init__(self, model: AnyModel, on_batch: Callable[[Sequence[AnyReading]], None]) -> None:
        self.model = model
        self._on_batch = on_batch
        self._jobs: deque[tuple[Study, Future[AnyReading]]] = deque()
        self._condition = threading.Condition()
        self._is_closed = False
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(_THREAD_COUNT)]
        for thread in self._threads:
            thread.start()

    @property
    def queue_length(self) -> int:
        """The number of studies that no thread has started."""
        return len(self._jobs)

    def submit_studies(self, studies: Sequence[Study]) -> list[Future[AnyReading]]:
        """Queue `studies`, and return a future for each one's reading."""
        futures: list[Future[AnyReading]] = [Future() for _ in studies]
        with self._condition:
            self._jobs.extend(zip(studies, futures, strict=True))
            self._condition.notify_all()
        return futures

    def close(self) -> None:
        """Finish the queued studies and stop the threads."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._jobs or self._is_closed)
                if not self._jobs:
                    return
                jobs = [self._jobs.popleft() for _ in range(min(MAX_BATCH_SIZE, len(self._jobs)))]
            jobs = [(study, future) for study, future in jobs if future.set_running_or_notify_cancel()]
            if jobs:
                readings = read_batch(self.model, [study for study, _ in jobs])
                self._on_batch(readings)
                for (_, future), reading in zip(jobs, readings, strict=True):
                    future.set_result(reading)


def read_batch(model: AnyModel, studies: Sequence[Study]) -> list[AnyReading]:
    """Read `studies` with `model`. If the model raises, only the study that caused it gets an error."""
    try:
        return list(model.read_studies(studies))
    except Exception as error:
        if len(studies) > 1:
            return [reading for study in studies for reading in read_batch(model, [study])]
        log_exception("reading a study", error)
        return [create_error_reading(model, studies[0], f"the model failed on it ({type(error).__name__})")]


def create_error_reading(model: AnyModel, study: Study, reason: str) -> AnyReading:
    """Return a reading of `study` by `model` with the status `error` and this `reason`."""
    reading_class = FigureReading if isinstance(model, FigureModel) else Reading
    images = tuple(map(get_source_name, study.images))
    return reading_class(id=study.id, images=images, status=Status.ERROR, reason=reason, model=model.identity)
