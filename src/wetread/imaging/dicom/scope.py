"""Refuse, from its header, an object that is not a chest radiograph meant for reading.

Only a value that is known to mean something else refuses. A missing or unfamiliar value is left to the view
gate. View Position is never used, because it is often wrong.
"""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wetread.imaging.dicom.metadata import DicomMetadata

_CHEST_PATTERN = re.compile(
    r"CHEST|TH?ORAX|LUNG|PULMO|POUMON|HEART|CXR|PECHO|TORACE|MEDIASTIN|\bRIBS?\b|胸部"
)
# DICOM's defined terms (PS3.16, annex L), and their usual German, French and Spanish forms. Defined terms
# have no spaces, so only the short words must stand alone.
_OTHER_BODY_PART_PATTERN = re.compile(
    r"ABD|PELVI|SPINE|VERTEBRA|SACRUM|SACRO|COCCYX|SIJOINT|ILIUM|SKULL|HEAD|BRAIN|CRANI|FACE|FACIAL|ORBIT|SINUS"
    r"|NASAL|MANDIB|MAXILL|MASTOID|ZYGOMA|TEETH|NECK|LARYNX|PHARYNX|SHOULDER|CLAVIC|SCAPULA|ACJOINT|SCJOINT"
    r"|STERNUM|HUMER|ELBOW|FOREARM|UPPERARM|RADIUS|ULNA|WRIST|HAND|FINGER|THUMB|FEMUR|THIGH|KNEE|PATELLA|TIBIA"
    r"|FIBULA|LOWERLEG|CALF|ANKLE|CALCANE|FOOT|FEET|EXTREM|LIMB|WHOLEBODY|BREAST|KIDNEY|BLADDER|LIVER|COLON"
    r"|STOMACH|BOWEL|SCHA?E?DEL|SCHULTER|BECKEN|HUE?FTE|EPAULE|BASSIN|HANCHE|GENOU|RACHIS|CHEVILLE|POIGNET"
    r"|HOMBRO|CADERA|RODILLA|COLUMNA|TOBILLO"
    r"|\b(?:ARM|LEG|HIP|TOE|JAW|EYE|EAR|NOSE|HEEL|TMJ|KUB|[HBL]WS|KNIE|FUSS|PIED|PIE|MANO)S?\b"
)
_OTHER_MODALITIES = {
    *("CT", "MR", "NM", "PT", "US", "IVUS", "XA", "RF", "MG", "IO", "PX", "BMD", "ES", "GM", "SM"),
    *("OP", "OPT", "OCT", "IVOCT", "TG", "RTIMAGE", "RTDOSE", "SEG", "DOC", "ECG"),
}
_OTHER_SOP_CLASS_PATTERN = re.compile(
    r"\b(?:CT|MR|PET|XA|XRF|RT|Ultrasound|Nuclear|Positron|Angiographic|Radiofluoroscopic|Mammography|Breast"
    r"|Intra-Oral|Ophthalmic|Endoscopic|Microscop\w+)\b"
)
_RADIOGRAPHY_MODALITIES = ("CR", "DX")
_LOCALIZER_PATTERN = re.compile(
    r"LOCALI[SZ]ER|SCOUT|SURVEY|SURVIEW|TOPOGRAM|SCANOGRAM|(?<![A-Z])LOC(?![A-Z])"
)
_MAX_QUOTED_LENGTH = 64


class RefusalKind(StrEnum):
    """What a header says that the object is."""

    NOT_AN_IMAGE = "not an image"
    OTHER_BODY_PART = "other body part"
    LOCALIZER = "localizer"
    OTHER_MODALITY = "other modality"
    QUALITY_CONTROL = "quality control"
    FOR_PROCESSING = "for processing"


@dataclass(frozen=True)
class HeaderRefusal:
    """Why a header rules an object out. `reason` names the tag and its value, but not the file."""

    kind: RefusalKind
    reason: str


def check_chest_header(metadata: "DicomMetadata") -> HeaderRefusal | None:
    """Return why a chest model must not read an object, or None if its header allows it.

    Where several reasons apply, the first in the order of `RefusalKind` is returned.
    """
    if kind := metadata.non_image_kind:
        return HeaderRefusal(RefusalKind.NOT_AN_IMAGE, f"not an image but {kind}")
    if body_part := _find_other_body_part(metadata):
        reason = f"not a chest X-ray: its header gives the body part {body_part:.{_MAX_QUOTED_LENGTH}}"
        return HeaderRefusal(RefusalKind.OTHER_BODY_PART, reason)
    modality, class_name = metadata.get_code("Modality"), metadata.sop_class.name
    # A radiograph's description may contain these words too, as in "trauma survey".
    if "LOCALIZER" in metadata.get_codes("ImageType") or (
        modality not in _RADIOGRAPHY_MODALITIES and is_localizer(metadata)
    ):
        return HeaderRefusal(RefusalKind.LOCALIZER, "not a chest X-ray: it is a localizer (scout) image")
    if modality in _OTHER_MODALITIES:
        return HeaderRefusal(RefusalKind.OTHER_MODALITY, f"not a chest X-ray: its Modality is {modality}")
    if _OTHER_SOP_CLASS_PATTERN.search(class_name):
        return HeaderRefusal(RefusalKind.OTHER_MODALITY, f"not a chest X-ray: its SOP class is {class_name}")
    if "YES" in (metadata.get_code("QualityControlImage"), metadata.get_code("QualityControlSubject")):
        return HeaderRefusal(RefusalKind.QUALITY_CONTROL, "a quality control image, not a patient's")
    if "PROCESSING" in metadata.get_code("PresentationIntentType") or "For Processing" in class_name:
        reason = "a raw image (FOR PROCESSING); only the processed one (FOR PRESENTATION) can be read"
        return HeaderRefusal(RefusalKind.FOR_PROCESSING, reason)
    return None


def is_localizer(metadata: "DicomMetadata") -> bool:
    """Return whether an image is a localizer. CT says so in Image Type, and MR mostly in the description."""
    texts = [*metadata.get_codes("ImageType"), metadata.get_code("SeriesDescription")]
    return any(map(_LOCALIZER_PATTERN.search, texts))


def _find_other_body_part(metadata: "DicomMetadata") -> str | None:
    """Return the body part that the header names, unless it also names the chest, as CHESTABDOMEN does."""
    regions = (item.get_text("CodeMeaning") for item in metadata.get_items("AnatomicRegionSequence"))
    names = {_normalize_term(name): name for name in (metadata.get_text("BodyPartExamined"), *regions)}
    if any(map(_CHEST_PATTERN.search, names)):
        return None
    return next((name for term, name in names.items() if _OTHER_BODY_PART_PATTERN.search(term)), None)


def _normalize_term(text: str) -> str:
    """Return `text` in upper case without accents, with spaces in place of underscores and digits."""
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.upper()))
    return re.sub(r"[_\d]", " ", unaccented)
