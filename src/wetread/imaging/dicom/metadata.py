"""Typed access to a DICOM header, whose tags may be missing, empty or invalid."""

import math
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Self

from pydicom import Dataset, uid
from pydicom.charset import python_encoding
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import PersonName

from wetread.errors import InputError
from wetread.imaging.age import DAYS_PER_YEAR, MAX_AGE_YEARS, parse_age
from wetread.imaging.codecs.errors import translate_decoder_errors
from wetread.imaging.codecs.warning_filter import suppress_decoder_warnings
from wetread.imaging.dicom.patient import LAST_PLACEHOLDER_YEAR, PatientIdentity
from wetread.imaging.file_type import MAX_FILE_BYTES

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")

_PIXEL_TAGS = frozenset(int(Tag(keyword)) for keyword in PIXEL_KEYWORDS)
_NON_IMAGE_CLASSES_WITH_PIXELS = (uid.SegmentationStorage, uid.RTDoseStorage)
_TIME_PATTERN = re.compile(r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?")

# pydicom 3.0 lacks Latin-9, and would decode it as Latin-1.
python_encoding.setdefault("ISO_IR 203", "iso8859_15")
python_encoding.setdefault("ISO 2022 IR 203", "iso8859_15")


class DicomMetadata:
    """The header of a DICOM object. No getter raises or warns: an invalid tag counts as missing.

    Args:
        dataset: The header, with or without the pixel data.
        has_pixels: Whether the object has pixel data; by default, whether `dataset` has.
    """

    def __init__(self, dataset: Dataset, has_pixels: bool | None = None) -> None:
        self.dataset = dataset
        self.has_pixels = any(map(self._get_value, PIXEL_KEYWORDS)) if has_pixels is None else has_pixels

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file up to its pixel data. The preamble and the file meta information may be missing.

        Raises:
            InputError: If the file cannot be read or parsed, or inflates to more than `MAX_FILE_BYTES`.
        """
        has_pixels = False

        # This is `dcmread(stop_before_pixels=True)`, which does not tell whether it found any pixels.
        def is_pixel_data(tag: int, vr: str | None, length: int) -> bool:
            nonlocal has_pixels
            has_pixels = int(tag) in _PIXEL_TAGS and length > 0
            return has_pixels

        with translate_decoder_errors(os.fspath(path)), Path(path).open("rb") as stream:
            if _exceeds_inflated_limit(stream):
                raise InputError(path, f"too large: it inflates to more than {MAX_FILE_BYTES >> 30} GiB")
            stream.seek(0)
            dataset = read_partial(stream, is_pixel_data, force=True)
        return cls(dataset, has_pixels)

    def get_text(self, keyword: str) -> str:
        """Return a tag's decoded value, with several values joined by backslashes, or an empty string."""
        text = "\\".join(self._get_strings(keyword))
        if not text.isascii() and not self._get_value("SpecificCharacterSet"):
            with suppress(UnicodeError):  # some devices write UTF-8 without declaring it
                text = text.encode("latin-1").decode()
        return text.strip()

    def get_codes(self, keyword: str) -> list[str]:
        """Return a tag's values in upper case."""
        return [value.strip().upper() for value in self._get_strings(keyword)]

    def get_code(self, keyword: str) -> str:
        """Return a tag's first value in upper case, or an empty string."""
        return next(iter(self.get_codes(keyword)), "")

    def get_numbers(self, keyword: str) -> list[float]:
        """Return those of a tag's values that are finite numbers."""
        return [number for number in map(_parse_number, self.get_codes(keyword)) if number is not None]

    def get_number(self, keyword: str) -> float | None:
        """Return a tag's first value if it is a finite number, or else None."""
        return _parse_number(self.get_code(keyword))

    def get_date(self, keyword: str) -> date | None:
        """Return a tag's date, or None."""
        return parse_date(self.get_text(keyword))

    def get_time(self, keyword: str) -> str:
        """Return a tag's time as a valid TM value, or an empty string."""
        text = self.get_text(keyword).replace(":", "")
        return text if _TIME_PATTERN.fullmatch(text) else ""

    def get_items(self, keyword: str) -> "list[DicomMetadata]":
        """Return the items of a sequence."""
        value = self._get_value(keyword)
        items = value if isinstance(value, Sequence) else ()
        return [DicomMetadata(item, has_pixels=False) for item in items if isinstance(item, Dataset)]

    @property
    def file_meta(self) -> "DicomMetadata":
        """The file meta information, which is empty for a data set from the network or from code."""
        return DicomMetadata(getattr(self.dataset, "file_meta", None) or Dataset(), has_pixels=False)

    @property
    def sop_class(self) -> uid.UID:
        """The SOP Class UID. A DICOMDIR has it only in its file meta information."""
        text = self.file_meta.get_text("MediaStorageSOPClassUID") or self.get_text("SOPClassUID")
        with suppress_decoder_warnings():
            return uid.UID(text)

    @property
    def transfer_syntax(self) -> uid.UID:
        """The transfer syntax; without file meta information, the uncompressed one of the byte order."""
        is_big_endian = self.dataset.original_encoding[1] is False
        default = uid.ExplicitVRBigEndian if is_big_endian else uid.ExplicitVRLittleEndian
        with suppress_decoder_warnings():
            return uid.UID(self.file_meta.get_text("TransferSyntaxUID") or default)

    @property
    def study_uid(self) -> str:
        """The Study Instance UID, or an empty string."""
        return self.get_text("StudyInstanceUID")

    @property
    def patient(self) -> PatientIdentity:
        """The tags that identify the patient."""
        keywords = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex")
        return PatientIdentity(*map(self.get_text, keywords))

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows, each 0 if it is missing."""
        return int(self.get_number("Columns") or 0), int(self.get_number("Rows") or 0)

    @property
    def frame_count(self) -> int:
        """The number of frames, at least 1."""
        return max(1, int(self.get_number("NumberOfFrames") or 1))

    @property
    def pixel_spacing(self) -> tuple[float, float] | None:
        """A pixel's width and height in millimeters: in the patient if calibrated, else on the detector."""
        for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
            spacing = self.get_numbers(keyword)
            if len(spacing) == 2 and min(spacing) > 0:
                row_spacing, column_spacing = spacing
                return column_spacing, row_spacing
        return None

    @property
    def non_image_kind(self) -> str | None:
        """The name of the object's class if it is not an image. An image that is truncated has None."""
        sop_class = self.sop_class
        if sop_class == uid.SecondaryCaptureImageStorage and self.get_text("Manufacturer") == "wetread":
            return "a result of wetread"  # a PACS may forward it, and reading it would start a loop
        if self.has_pixels:
            return sop_class.name if sop_class in _NON_IMAGE_CLASSES_WITH_PIXELS else None
        if "Storage" in sop_class.name:
            return None if "Image" in sop_class.name else sop_class.name
        # In a truncated file, a cut-off class UID looks private too, but no SOP Instance UID follows it.
        if sop_class and "SOPInstanceUID" in self.dataset and "Rows" not in self.dataset:
            return f"a private object of class {sop_class}"
        return None

    @property
    def age(self) -> float | None:
        """The patient's age in years, from Patient's Age or else from the birth and study dates.

        An age of zero is an anonymizer's placeholder, unless the age and the dates both say it.
        """
        age_text = self.get_code("PatientAge")
        if years := parse_age(age_text):
            return years
        birth_date, study_date = self.get_date("PatientBirthDate"), self.get_date("StudyDate")
        if birth_date is None or study_date is None or birth_date.year <= LAST_PLACEHOLDER_YEAR:
            return None
        birthday = (birth_date.month, birth_date.day)
        if birth_date == study_date:
            return 0.0 if age_text == "000D" and birthday != (1, 1) else None
        completed_years = study_date.year - birth_date.year
        if (study_date.month, study_date.day) < birthday:
            completed_years -= 1
        # The maximum avoids 15.999 on a 16th birthday.
        years = max(completed_years, (study_date - birth_date).days / DAYS_PER_YEAR)
        return years if 0 < years <= MAX_AGE_YEARS else None

    def _get_value(self, keyword: str) -> Any:
        tag = _get_tag(keyword)
        if tag not in self.dataset:
            return None
        try:
            with suppress_decoder_warnings():
                return self.dataset[tag].value
        except MemoryError:
            raise
        except Exception:  # pydicom parses a value on first access, and raises exceptions of every class
            return None

    def _get_strings(self, keyword: str) -> list[str]:
        value = self._get_value(keyword)
        values = value if isinstance(value, MultiValue | list) else [value]
        return ["" if item is None else str(item) for item in values]


def parse_date(text: str) -> date | None:
    """Return the date of a DA value, which may have separators, or None if it is invalid."""
    digits = re.sub(r"[-./]", "", text)
    with suppress(ValueError):
        if re.fullmatch(r"[12][0-9]{7}", digits):
            return date.fromisoformat(digits)
    return None


def format_person_name(name: str) -> str:
    """Return `Doe^Jane^^Dr` as `Doe, Dr Jane`. Ideographic and phonetic forms follow after slashes."""
    forms = []
    for group in name.split("="):
        with suppress_decoder_warnings():
            parts = PersonName(group)
        given_names = " ".join(filter(None, (parts.name_prefix, parts.given_name, parts.middle_name)))
        forms.append(", ".join(filter(None, (parts.family_name, given_names, parts.name_suffix))))
    return " / ".join(filter(None, forms))


@cache
def _get_tag(keyword: str) -> BaseTag:
    return Tag(keyword)


def _parse_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _exceeds_inflated_limit(stream: BinaryIO) -> bool:
    """Measure a deflated file in chunks, because pydicom inflates it into memory at once."""
    head = stream.read(1024)
    if uid.DeflatedExplicitVRLittleEndian.encode() not in head or head[128:138] != b"DICM\2\0\0\0UL":
        return False
    file_meta_length = int.from_bytes(head[140:144], "little")
    stream.seek(144 + file_meta_length)
    decompressor, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while size <= MAX_FILE_BYTES and (chunk := stream.read(2**14)):
        size += len(decompressor.decompress(chunk))
    return size > MAX_FILE_BYTES
