"""Make text valid for DICOM, FHIR and HL7."""

import re

MAX_SHORT_STRING_LENGTH = 16  # DICOM's value representation SH.
MAX_LONG_STRING_LENGTH = 64  # LO, and one component group of PN.

_FORBIDDEN_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def sanitize_text(text: str) -> str:
    """Return `text` with line feeds as line breaks, and spaces for other control or invalid characters."""
    return _FORBIDDEN_CHARACTERS.sub(" ", "\n".join(text.splitlines())).strip()


def to_single_value(text: str) -> str:
    """Return `text` as one DICOM value, which has no line break and no backslash."""
    return sanitize_text(text).replace("\n", " ").replace("\\", " ")


def to_long_string(text: str) -> str:
    """Return `text` as one value of at most 64 bytes. DICOM counts characters, but many readers do not."""
    return to_single_value(text).encode()[:MAX_LONG_STRING_LENGTH].decode(errors="ignore").strip()


def sanitize_person_name(text: str) -> str:
    """Return a valid PN value: at most three component groups, each with at most five components."""
    groups = []
    for group in text.split("=")[:3]:
        components = [component.replace("^", " ").strip() for component in group.split("^", 4)]
        groups.append(to_single_value("^".join(components))[:MAX_LONG_STRING_LENGTH].strip())
    return "=".join(groups).rstrip("=")
