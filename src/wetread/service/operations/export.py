"""Exports reviewed studies as a table that `wetread train` and `wetread calibrate` read."""

import io
import zipfile
from collections.abc import Callable, Iterator
from itertools import filterfalse

from wetread.errors import RefusedError
from wetread.formats.tabular.rows import format_csv_lines
from wetread.imaging.dicom.patient import is_placeholder
from wetread.records.base import Status
from wetread.service.logs import log_exception
from wetread.service.operations.deidentification import Deidentifier, redact_text
from wetread.service.storage.store import Store
from wetread.service.storage.study import StoredImage, StoredStudy, StudyKind

_TEXT_COLUMNS = {StudyKind.CHEST: ("report",), StudyKind.FIGURE: ("caption", "concepts")}

StudyCallback = Callable[[StoredStudy], None]


def export_table(store: Store, kind: StudyKind, on_export: StudyCallback = lambda _: None) -> Iterator[str]:
    """Yield the lines of a CSV table with one row for each image, whose paths point into the store.

    Args:
        store: The store.
        kind: Which studies to export.
        on_export: Called for each study before any of its data is yielded.
    """
    deidentifier = Deidentifier(store.secret_key)

    def iterate_rows() -> Iterator[dict[str, object]]:
        for study in _iterate_exportable_studies(store, kind):
            on_export(study)
            review = study.reviews[-1]
            cells = _build_cells(study, deidentifier) | {"id": study.id, "reviewer": review.reviewer}
            cells["reviewed"] = review.time.isoformat(timespec="seconds")
            for image in _select_images(study):
                yield cells | {"path": str(image.path), "view": image.header.view}

    return format_csv_lines(_get_columns(kind), iterate_rows())


def export_archive(
    store: Store, kind: StudyKind, on_export: StudyCallback = lambda _: None
) -> Iterator[bytes]:
    """Yield the chunks of a de-identified ZIP archive of `reviewed.csv` and its images.

    A study with an image that cannot be de-identified is left out, and listed in `excluded.csv`.

    Args:
        store: The store.
        kind: Which studies to export.
        on_export: Called for each study before any of its data is yielded.
    """
    deidentifier, buffer = Deidentifier(store.secret_key), _ChunkBuffer()
    rows: list[dict[str, object]] = []
    excluded_rows: list[dict[str, object]] = []
    with zipfile.ZipFile(buffer, "w") as archive:
        for study in _iterate_exportable_studies(store, kind):
            cells = _build_cells(study, deidentifier)
            cells["id"] = deidentifier.create_pseudonym("s", study.id)
            cells["reviewer"] = deidentifier.create_pseudonym("r", study.reviews[-1].reviewer)
            images = _select_images(study)
            try:
                copies = [
                    deidentifier.deidentify_image(image.path, str(cells["patient"])) for image in images
                ]
            except RefusedError as error:
                excluded_rows.append({"id": cells["id"], "reason": error.cause})
                continue
            except Exception as error:  # on an invalid header, pydicom raises errors of every class
                log_exception("de-identifying an image", error)
                excluded_rows.append({"id": cells["id"], "reason": "an image could not be de-identified"})
                continue
            on_export(study)
            for index, (image, (content, suffix)) in enumerate(zip(images, copies, strict=True)):
                path = f"images/{cells['id']}-{index}{suffix}"
                archive.writestr(path, content)
                rows.append(cells | {"path": path, "view": image.header.view})
                yield buffer.drain()
        archive.writestr("reviewed.csv", "".join(format_csv_lines(_get_columns(kind), rows)))
        if excluded_rows:
            archive.writestr("excluded.csv", "".join(format_csv_lines(("id", "reason"), excluded_rows)))
    yield buffer.drain()


def _get_columns(kind: StudyKind) -> tuple[str, ...]:
    return "id", "path", "patient", "view", *_TEXT_COLUMNS[kind], "reviewer", "reviewed"


def _iterate_exportable_studies(store: Store, kind: StudyKind) -> Iterator[StoredStudy]:
    """Omit what the model refused, because a knee that a person reported is not chest training data."""
    studies = store.worklist.iterate_studies(kind, reviewed=True)
    return (study for study in studies if study.reviews[-1].reading.record["status"] == Status.OK)


def _select_images(study: StoredStudy) -> list[StoredImage]:
    if study.kind is StudyKind.CHEST:
        return list(study.images)
    read_file_name = study.reviews[-1].reading.record["images"][0]
    return [image for image in study.images if image.path.name == read_file_name]


def _build_cells(study: StoredStudy, deidentifier: Deidentifier) -> dict[str, object]:
    header, text = study.header, study.reviews[-1].text
    # A split needs to know which studies belong to one patient, but not who that is.
    identifiers = filterfalse(is_placeholder, (header.patient_id, header.patient_name))
    patient = deidentifier.create_pseudonym("p", next(identifiers, study.id))
    headers = [*(image.header for image in study.images), *(review.header for review in study.reviews)]
    signer_names = [review.reviewer for review in study.reviews]
    if study.kind is StudyKind.FIGURE:
        caption = redact_text(text["caption"], headers, signer_names)
        return {"patient": patient, "caption": caption, "concepts": ";".join(text["concepts"])}
    sections = (
        f"{name.upper()}: {redact_text(section, headers, signer_names)}"
        for name, section in text.items()
        if section
    )
    return {"patient": patient, "report": "\n\n".join(sections)}


class _ChunkBuffer(io.RawIOBase):
    """A stream that is not seekable, so that a ZIP archive can be sent while it is written."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
