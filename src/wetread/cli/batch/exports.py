"""The files that `report` writes for each study: annotated images and a document."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import PIL.Image

from wetread.cli.batch.journal import Record
from wetread.errors import InputError
from wetread.formats.documents import DOCUMENT_SUFFIXES, make_file_stem, write_document
from wetread.formats.heatmaps import draw_annotations, draw_finding, resize_pixels
from wetread.imaging import load_image
from wetread.observations import State
from wetread.records import Diagnostic, Reading, Status
from wetread.utils.atomic_write import write_file_atomically
from wetread.utils.parallel import map_in_threads

# Regular expressions for the part of an exported file's path that follows its directory.
HEATMAP_PATTERN = r".[^/\\]+-[0-9a-f]{12}\.([a-z0-9-]+\.heatmap|outlines(-\d+)?)\.png"
DOCUMENT_PATTERN = r".[^/\\]+-[0-9a-f]{12}\.\d+\.(json|html)"

_MIN_OUTLINES_SIZE = 1024  # pixels on the longer side


@dataclass(frozen=True)
class StudyExporter:
    """Writes each reading's files as it passes through a stream.

    Attributes:
        heatmap_directory: Where to write the annotated images, if at all.
        document_directory: Where to write the documents, if at all.
        document_format: "sr", "fhir" or "html".
    """

    heatmap_directory: Path | None
    document_directory: Path | None
    document_format: str

    def __call__(self, readings: Iterator[Reading]) -> Iterator[Reading]:
        """Export and yield each reading. One whose files cannot be made is replaced with an error."""
        return map_in_threads(self._export_reading, readings)

    def create_export_check(self, mapped_findings: Sequence[str]) -> Callable[[Record], bool]:
        """Return a function that tells whether the files of a journal record still exist.

        Args:
            mapped_findings: The findings for which the model has heat maps.
        """
        document_stems = set()
        if self.document_directory:
            documents = self.document_directory.glob(f"*{DOCUMENT_SUFFIXES[self.document_format]}")
            document_stems = {path.name.rsplit(".", 2)[0] for path in documents}

        def is_exported(record: Record) -> bool:
            if self.document_directory and make_file_stem(record["id"]) not in document_stems:
                return False
            if self.heatmap_directory is None:
                return True
            file_names = [
                _make_heatmap_name(record["id"], name)
                for name, finding in (record["findings"] | record["other_findings"]).items()
                if name in mapped_findings and State(finding["state"]).positive
            ]
            if file_names or record["measurements"]["cardiothoracic_ratio"] is not None:
                file_names.append(_make_outlines_name(record["id"], 1))
            return all((self.heatmap_directory / name).exists() for name in file_names)

        return is_exported

    def _export_reading(self, reading: Reading) -> Reading:
        try:
            if self.heatmap_directory:
                _save_annotated_images(reading, self.heatmap_directory)
            if self.document_directory:
                write_document(reading, reading.images, self.document_format, self.document_directory)
        except InputError as error:
            unread = Reading(id=reading.id, images=reading.images, status=Status.ERROR, model=reading.model)
            return unread.mark_failed(Status.ERROR, [*reading.errors, Diagnostic(error.source, error.cause)])
        return reading


def _save_annotated_images(reading: Reading, directory: Path) -> None:
    image_names = [heatmap.image for heatmap in reading.heatmaps]
    if reading.ratio_lines:
        image_names.append(reading.ratio_lines.image)
    for number, image_name in enumerate(dict.fromkeys(image_names), 1):
        pixels = load_image(image_name).pixels
        enlarged = resize_pixels(pixels, max(_MIN_OUTLINES_SIZE, *pixels.shape))
        _save_png(
            draw_annotations(reading, image_name, enlarged),
            directory / _make_outlines_name(reading.id, number),
        )
        for heatmap in reading.heatmaps:
            if heatmap.image == image_name:
                image = draw_finding(heatmap, reading.all_findings[heatmap.finding], pixels)
                _save_png(image, directory / _make_heatmap_name(reading.id, heatmap.finding))


def _save_png(image: PIL.Image.Image, path: Path) -> None:
    with write_file_atomically(path) as temporary:
        image.save(temporary, "PNG", compress_level=3)


def _make_outlines_name(study_id: str, image_number: int) -> str:
    suffix = "" if image_number == 1 else f"-{image_number}"
    return f"{make_file_stem(study_id)}.outlines{suffix}.png"


def _make_heatmap_name(study_id: str, finding: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", finding.lower())[:60]
    if slug != finding.lower().replace(" ", "-"):  # a user's own label can have any characters
        slug += "-" + hashlib.sha256(ascii(finding).encode()).hexdigest()[:6]
    return f"{make_file_stem(study_id)}.{slug}.heatmap.png"
