"""Decide from their headers whether two images are of different patients."""

import re
import unicodedata
from dataclasses import dataclass

LAST_PLACEHOLDER_YEAR = 1901  # anonymizers write birth dates in this year or before

# Matched after punctuation and spaces are removed.
_PLACEHOLDER_PATTERN = re.compile(
    r"0*|x+|9{4,}|na|nan|nil|null|none|unk|tbd|temp|patient|no(?:id|name|mrn|patientid)|not(?:known|available)"
    r"|(?:patient)?(?:unknown|unidentified|unbekannt|inconnu|desconocido|anon|anonym|anonymous|anonymi[sz]ed"
    r"|deidentified|removed|redacted)+(?:patient|id|name)?"
)


@dataclass(frozen=True)
class PatientIdentity:
    """The text of the tags that identify a patient. A missing tag is an empty string.

    Attributes:
        id: Patient ID.
        issuer: Issuer of Patient ID.
        name: Patient's Name, as `Family^Given`.
        birth_date: Patient's Birth Date.
        sex: Patient's Sex.
    """

    id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""

    def find_conflicts(self, other: "PatientIdentity") -> tuple[str, ...]:
        """Return the names of the tags that show `other` to be another patient; none if it may be the same.

        A missing or placeholder value conflicts with nothing. Where both have the same ID, one conflict among
        name, birth date and sex is taken for a correction. Without two usable IDs, one is enough.
        """
        demographics = {
            "Patient's Name": _are_names_different(self.name, other.name),
            "Patient's Birth Date": _are_different(
                _normalize_birth_date(self.birth_date), _normalize_birth_date(other.birth_date)
            ),
            "Patient's Sex": {self.sex[:1].upper(), other.sex[:1].upper()} == {"F", "M"},
        }
        conflicts = tuple(tag_name for tag_name, is_different in demographics.items() if is_different)
        if is_placeholder(self.id) or is_placeholder(other.id):
            return conflicts
        if _are_different(self.id, other.id):
            return ("Patient ID", *conflicts)
        if _are_different(self.issuer, other.issuer):
            return ("Issuer of Patient ID", *conflicts)
        return conflicts if len(conflicts) > 1 else ()

    def is_different_patient(self, other: "PatientIdentity") -> bool:
        """Return whether `find_conflicts` finds any."""
        return bool(self.find_conflicts(other))


def is_placeholder(text: str) -> bool:
    """Return whether an ID or a name identifies nobody, as an empty one, `UNKNOWN` or `000000` does."""
    return _PLACEHOLDER_PATTERN.fullmatch(re.sub(r"[\W_]", "", text.casefold())) is not None


def _are_different(first: str, second: str) -> bool:
    if is_placeholder(first) or is_placeholder(second):
        return False
    return first.strip().casefold() != second.strip().casefold()


def _are_names_different(first: str, second: str) -> bool:
    """Names match regardless of case, accents and order, and where one only adds words to the other."""
    first_forms, second_forms = _split_name(first), _split_name(second)
    if not first_forms or not second_forms:
        return False
    return not any(words <= other or other <= words for words in first_forms for other in second_forms)


def _split_name(name: str) -> list[set[str]]:
    """Return the words of each of a name's alphabetic, ideographic and phonetic forms."""
    decomposed = unicodedata.normalize("NFKD", name.casefold())
    letters = "".join(character for character in decomposed if not unicodedata.combining(character))
    return [set(re.findall(r"[^\W_]+", form)) for form in letters.split("=") if not is_placeholder(form)]


def _normalize_birth_date(text: str) -> str:
    digits = re.sub(r"[^0-9]", "", text)
    return digits if len(digits) == 8 and int(digits[:4]) > LAST_PLACEHOLDER_YEAR else ""
