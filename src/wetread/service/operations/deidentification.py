"""De-identification of images and report text for research exports."""

import hmac
import io
import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from dicomanonymizer.dicom_anonymization_databases import dicomfields_2026c as profile
from pydicom import Dataset
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import FileMetaDataset, validate_file_meta
from pydicom.tag import Tag
from pydicom.uid import (
    UID,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    SecondaryCaptureImageStorage,
    generate_uid,
)

from wetread.errors import RefusedError
from wetread.imaging import load_image
from wetread.imaging.file_type import is_dicom
from wetread.language.labeler import label
from wetread.observations import State
from wetread.service.storage.studies.headers import ImageHeader
from wetread.service.storage.studies.search import fold_text

REDACTION_MARK = "[removed]"

_PNG_SHORT_SIDE = 1024
_MAX_MEASUREMENT_LENGTH = 2  # an ID such as "12" cannot be told from "12 mm"
_MAX_PARTICLE_LENGTH = 3  # in lowercase, a name's "of" or "an" is an ordinary word
_WORD_PATTERN = re.compile(r"[^\W\d_]{2,}")
# The transfer syntax of a file without file meta information, by (implicit VR, little endian).
_TRANSFER_SYNTAXES: dict[Any, UID] = {
    (True, True): ImplicitVRLittleEndian,
    (False, True): ExplicitVRLittleEndian,
    (False, False): ExplicitVRBigEndian,
}


def _to_tags(*groups: Iterable[tuple[int, ...]]) -> frozenset[int]:
    return frozenset(Tag(entry) for group in groups for entry in group if len(entry) == 2)


# The actions of PS3.15 table E.1-1. Of alternatives such as X/Z, the one that keeps any IOD valid applies.
_REMOVED_TAGS = _to_tags(profile.X_TAGS)
_EMPTIED_TAGS = _to_tags(profile.Z_TAGS, profile.X_Z_TAGS)
_REPLACED_TAGS = _to_tags(profile.D_TAGS, profile.Z_D_TAGS, profile.X_D_TAGS, profile.X_Z_D_TAGS)
_UID_TAGS = _to_tags(profile.U_TAGS)
_CURVE_AND_OVERLAY_GROUPS = (0x50, 0x60)  # the high byte of their group numbers
_DUMMY_VALUES: dict[str, Any] = {
    **dict.fromkeys(("AE", "CS", "LO", "LT", "PN", "SH", "ST", "UC", "UT"), "ANONYMIZED"),
    **{"DA": "19000101", "DT": "19000101000000", "TM": "000000", "OB": b"\0\0"},
}
_MONTH = (
    r"(?-i:(?=[A-Z]))(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_IDENTIFYING_TEXT_PATTERN = re.compile(
    rf"""\b(?:
        \d{{1,4}}([-./])\d{{1,2}}\1\d{{2,4}} | \d{{4}}([-./])\d{{1,2}}\2\d  # 15/03/2024, 2024-3-5
        | {_DAY}[\s-]+(?:of\s+)?{_MONTH}(?:[\s,-]+\d{{4}})?               # 15 March 2024
        | {_MONTH}\.?\s+{_DAY}(?!\s*[cm]m|\.\d)(?:,?\s+\d{{4}})? | {_MONTH}\s+\d{{4}}  # March 15, 2024
        | [a-z]*\d(?:[ -]?\d){{5,}}                                       # record and telephone numbers
        | [\w.+-]+@[\w-]+\.[\w.]+                                         # email addresses
        | (?-i:(?:Dr|DR|Prof|Mr|Mrs|Ms)\.?\s+[^\W\da-z][\w'\u2019-]*\.?(?:\ [^\W\da-z][\w'\u2019-]+)?)
    )(?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Deidentifier:
    """Replaces identifiers by pseudonyms that only the holder of `secret_key` can reproduce."""

    secret_key: bytes

    def create_pseudonym(self, prefix: str, identifier: str) -> str:
        """Return `prefix` followed by 16 hexadecimal digits that depend on `identifier`."""
        return prefix + hmac.digest(self.secret_key, identifier.encode(), "sha256").hex()[:16]

    def deidentify_image(self, path: Path, patient_pseudonym: str) -> tuple[bytes, str]:
        """Return a de-identified copy of the image at `path`, and its file name suffix.

        DICOM keeps its pixel data and follows the Basic Application Level Confidentiality Profile. Any other
        image becomes a grayscale PNG without metadata, as the model reads it.

        Raises:
            RefusedError: If the header says that the pixels contain identifying text.
            InputError: If the image cannot be read.
        """
        stream = io.BytesIO()
        if not is_dicom(str(path)):
            load_image(path, "middle", side=_PNG_SHORT_SIDE).to_pillow().save(stream, "PNG")
            return stream.getvalue(), ".png"
        dataset = pydicom.dcmread(path, force=True)
        if str(dataset.get("BurnedInAnnotation", "")).upper() == "YES":
            raise RefusedError(path, "its header says that it has burned-in annotation")
        self._deidentify_dataset(dataset, patient_pseudonym)
        dataset.save_as(stream)
        return stream.getvalue(), ".dcm"

    def _deidentify_dataset(self, dataset: Dataset, patient_pseudonym: str) -> None:
        transfer_syntax = (
            dataset.file_meta.get("TransferSyntaxUID") or _TRANSFER_SYNTAXES[dataset.original_encoding]
        )
        self._apply_profile(dataset)
        dataset.PatientID = patient_pseudonym
        dataset.PatientIdentityRemoved = "YES"
        dataset.DeidentificationMethod = "DICOM PS3.15 Basic Profile"
        method = Dataset()
        method.CodeValue, method.CodingSchemeDesignator = "113100", "DCM"
        method.CodeMeaning = "Basic Application Confidentiality Profile"
        dataset.DeidentificationMethodCodeSequence = [method]
        dataset.LongitudinalTemporalInformationModified = "REMOVED"
        dataset.preamble = bytes(128)
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = transfer_syntax
        dataset.file_meta.MediaStorageSOPClassUID = dataset.get("SOPClassUID") or SecondaryCaptureImageStorage
        dataset.file_meta.MediaStorageSOPInstanceUID = dataset.get("SOPInstanceUID") or generate_uid(None)
        dataset.file_meta.FileMetaInformationGroupLength = 0  # pydicom computes it
        validate_file_meta(dataset.file_meta)

    def _apply_profile(self, dataset: Dataset) -> None:
        for tag in list(dataset.keys()):
            is_unknown = not dictionary_has_tag(tag)  # private, or newer than the profile
            if is_unknown or tag in _REMOVED_TAGS or tag.group >> 8 in _CURVE_AND_OVERLAY_GROUPS:
                del dataset[tag]
            elif tag in _EMPTIED_TAGS:
                dataset[tag] = DataElement(tag, dictionary_VR(tag), None)
            elif tag in _UID_TAGS or (tag in _REPLACED_TAGS and dictionary_VR(tag) == "UI"):
                dataset[tag] = DataElement(tag, "UI", self._create_uid(str(dataset[tag].value)))
            elif tag in _REPLACED_TAGS:
                dataset[tag] = DataElement(tag, dictionary_VR(tag), _DUMMY_VALUES.get(dictionary_VR(tag)))
            elif dictionary_VR(tag) == "SQ":
                for item in dataset[tag].value:
                    self._apply_profile(item)

    def _create_uid(self, uid: str) -> str:
        digest = hmac.digest(self.secret_key, uid.encode(), "sha256")
        return f"2.25.{uuid.UUID(bytes=digest[:16], version=4).int}"


def redact_text(text: str, headers: Sequence[ImageHeader], signer_names: Iterable[str]) -> str:
    """Remove from a report the names and IDs in `headers`, `signer_names`, dates, and long numbers.

    A word of a name stays where its removal would change the report's labels, as for a patient called No.
    """
    for header in headers:
        for identifier in (header.patient_id, header.accession):
            if len(identifier) > _MAX_MEASUREMENT_LENGTH or not (identifier.isdigit() or len(identifier) < 2):
                text = re.sub(rf"(?i)(?<!\w){re.escape(identifier)}(?!\w)", REDACTION_MARK, text)
    text = _IDENTIFYING_TEXT_PATTERN.sub(REDACTION_MARK, text)
    names = [*signer_names, *(header.patient_name for header in headers)]
    name_words = {fold_text(word) for name in names for word in _WORD_PATTERN.findall(name)}
    for match in reversed(list(_WORD_PATTERN.finditer(text))):
        word = match[0]
        is_particle = word.islower() and len(word) <= _MAX_PARTICLE_LENGTH
        if fold_text(word) in name_words and not is_particle:
            redacted_text = text[: match.start()] + REDACTION_MARK + text[match.end() :]
            if _label_states(redacted_text) == _label_states(text):
                text = redacted_text
    return text


def _label_states(text: str) -> dict[str, State]:
    return {name: text_label.state for name, text_label in label(text).items()}
