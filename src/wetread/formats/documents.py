"""Write a reading to a directory as a DICOM SR, a FHIR resource or a printable page."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from wetread.errors import InputError, WetreadError
from wetread.formats import fhir, page
from wetread.formats.clinical.content import build_content
from wetread.imaging import ImageSource
from wetread.records.chest import Reading, Review
from wetread.utils.atomic_write import write_file_atomically

DOCUMENT_SUFFIXES = {"sr": ".dcm", "fhir": ".json", "html": ".html"}

_MAX_STEM_LENGTH = 64
_UID_DIGIT_COUNT = 10
# Windows takes the part of a name before its first period for a device, if it is one of these.
_WINDOWS_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com.|lpt.)(\.|$)", re.IGNORECASE)


def check_document_format(document_format: str) -> None:
    """Check that documents of a format can be written, before any study is read.

    Args:
        document_format: `sr`, `fhir` or `html`.

    Raises:
        WetreadError: The format is unknown, or its extra is not installed.
    """
    if document_format not in DOCUMENT_SUFFIXES:
        raise WetreadError(f'unknown document format "{document_format}"; use {", ".join(DOCUMENT_SUFFIXES)}')
    if document_format == "sr":
        import_module("wetread.formats.sr")


def make_file_stem(study_id: str) -> str:
    """Return the last part of `study_id` in characters that are safe in a file name, and a hash of it all."""
    last_part = re.split(r"[/\\]", study_id.rstrip("/\\"))[-1]
    stem = re.sub(r"[^\w.-]+", "_", last_part, flags=re.ASCII).lstrip(".-")
    if _WINDOWS_DEVICE_NAME.match(stem):
        stem = f"_{stem}"
    stem = stem[:_MAX_STEM_LENGTH].rstrip(".-") or "study"
    return f"{stem}-{hashlib.sha256(ascii(study_id).encode()).hexdigest()[:12]}"


def write_document(
    reading: Reading,
    sources: Sequence[ImageSource],
    form: str,
    folder: str | os.PathLike[str],
    review: Review | None = None,
) -> Path:
    """Write one document atomically. It replaces only a file with the same content.

    Args:
        reading: The model's reading.
        sources: The study's images, in the order of `reading.images`.
        form: The format: `sr`, `fhir` or `html`.
        folder: The output directory, which is created if necessary.
        review: The signed report, which replaces the draft.

    Returns:
        The file's path.

    Raises:
        WetreadError: The format is unknown, or its extra is not installed.
        InputError: The images belong to different patients, or the file cannot be written.
    """
    check_document_format(form)
    content = build_content(reading, sources, review)
    file_name = f"{make_file_stem(reading.id)}.{content.uid[-_UID_DIGIT_COUNT:]}{DOCUMENT_SUFFIXES[form]}"
    path = Path(folder, file_name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_file_atomically(path) as temporary_path:
            if form == "sr":
                from wetread.formats.sr import create_sr  # This needs the sr extra.

                create_sr(content).save_as(temporary_path, enforce_file_format=True)
            elif form == "fhir":
                resource = fhir.create_diagnostic_report(content)
                text = json.dumps(resource, indent=2, ensure_ascii=False, allow_nan=False)
                temporary_path.write_text(text + "\n", encoding="utf-8")
            else:
                temporary_path.write_text(page.render_page(content, reading, sources), encoding="utf-8")
    except OSError as error:
        raise InputError(path, f"cannot be written: {(error.strerror or str(error)).lower()}") from error
    return path
