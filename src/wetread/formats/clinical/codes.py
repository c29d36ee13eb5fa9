"""The codes of the clinical documents. docs/reference/documents.md gives the published source of each."""

import hashlib
from typing import NamedTuple

from wetread.formats.clinical.text import to_long_string
from wetread.observations import NO_FINDING, State
from wetread.records.chest import Finding

# DICOM reserves designators that start with 99 for local schemes. This one has every concept that no
# verified standard code matches exactly.
LOCAL_SCHEME = "99WETREAD"
LOCAL_SCHEME_UID = "2.25.141743498257650411067189464099473142659"

FHIR_SYSTEMS = {
    "DCM": "http://dicom.nema.org/resources/ontology/DCM",
    "LN": "http://loinc.org",
    "RADLEX": "http://radlex.org",
    "SCT": "http://snomed.info/sct",
    LOCAL_SCHEME: f"urn:oid:{LOCAL_SCHEME_UID}",
}


class Code(NamedTuple):
    """A code, the DICOM designator of its scheme, and its display text."""

    value: str
    scheme: str
    meaning: str


OBSERVATION_CODES = {
    NO_FINDING: Code("NO-FINDING", LOCAL_SCHEME, "No finding"),
    "Enlarged Cardiomediastinum": Code("ENLARGED-CM", LOCAL_SCHEME, "Enlarged cardiomediastinum"),
    # pydicom's codes.SCT.Cardiomegaly is 287272002, which is an enlarged septal foramen.
    "Cardiomegaly": Code("8186001", "SCT", "Cardiomegaly"),
    "Lung Opacity": Code("LUNG-OPACITY", LOCAL_SCHEME, "Lung opacity"),
    "Lung Lesion": Code("LUNG-LESION", LOCAL_SCHEME, "Lung lesion"),
    "Edema": Code("19242006", "SCT", "Pulmonary edema"),
    "Consolidation": Code("RID43255", "RADLEX", "consolidation"),
    "Pneumonia": Code("233604007", "SCT", "Pneumonia"),
    "Atelectasis": Code("46621007", "SCT", "Atelectasis"),
    "Pneumothorax": Code("36118008", "SCT", "Pneumothorax"),
    "Pleural Effusion": Code("60046008", "SCT", "Pleural effusion"),
    "Pleural Other": Code("PLEURAL-OTHER", LOCAL_SCHEME, "Other pleural abnormality"),
    "Fracture": Code("125605004", "SCT", "Fracture of bone"),
    "Support Devices": Code("SUPPORT-DEVICES", LOCAL_SCHEME, "Support devices"),
}
OTHER_FINDING_CODES = {
    "Mass": Code("4147007", "SCT", "Mass"),
    "Nodule": Code("27925004", "SCT", "Nodule"),
    "Emphysema": Code("EMPHYSEMA", LOCAL_SCHEME, "Emphysema or hyperinflation"),
    "Fibrosis": Code("FIBROSIS", LOCAL_SCHEME, "Lung fibrosis or scarring"),
    "Hiatal Hernia": Code("HIATAL-HERNIA", LOCAL_SCHEME, "Hiatal hernia"),
    "Low Lung Volumes": Code("LOW-LUNG-VOLUMES", LOCAL_SCHEME, "Low lung volumes"),
    "Calcified Granuloma": Code("CALC-GRANULOMA", LOCAL_SCHEME, "Calcified granuloma"),
    "Tortuous Aorta": Code("TORTUOUS-AORTA", LOCAL_SCHEME, "Tortuous aorta"),
    "Aortic Calcification": Code("AORTIC-CALC", LOCAL_SCHEME, "Aortic calcification"),
    "Elevated Hemidiaphragm": Code("HIGH-DIAPHRAGM", LOCAL_SCHEME, "Elevated hemidiaphragm"),
    "Scoliosis": Code("SCOLIOSIS", LOCAL_SCHEME, "Scoliosis"),
    "Spine Degeneration": Code("SPINE-DEGEN", LOCAL_SCHEME, "Degenerative change of the spine"),
    "Sternotomy": Code("STERNOTOMY", LOCAL_SCHEME, "Previous sternotomy"),
    "Catheter or Tube": Code("CATHETER-TUBE", LOCAL_SCHEME, "Catheter or tube"),
    "Implanted Device": Code("IMPLANTED-DEVICE", LOCAL_SCHEME, "Implanted device"),
    "Surgical Clips": Code("SURGICAL-CLIPS", LOCAL_SCHEME, "Surgical clips"),
}
STATE_CODES = {
    State.PRESENT: Code("52101004", "SCT", "Present"),
    State.UNCERTAIN: Code("373068000", "SCT", "Undetermined"),
    State.INDETERMINATE: Code("82334004", "SCT", "Indeterminate"),
    State.ABSENT: Code("272519000", "SCT", "Absent"),
    State.NOT_ASSESSED: Code("373121007", "SCT", "Not Evaluated"),
}

LATERALITY = Code("272741003", "SCT", "Laterality")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
SIZE = Code("112025", "DCM", "Size Descriptor")
MULTIPLICITY = Code("MULTIPLICITY", LOCAL_SCHEME, "Multiplicity")
QUALIFIER_CODES = {
    LATERALITY: {
        "left": Code("7771000", "SCT", "Left"),
        "right": Code("24028007", "SCT", "Right"),
        "bilateral": Code("51440002", "SCT", "Bilateral"),
    },
    FINDING_SITE: {
        "upper": Code("281392002", "SCT", "Upper zone of lung"),
        "middle": Code("281393007", "SCT", "Middle zone of lung"),
        "lower": Code("281394001", "SCT", "Lower zone of lung"),
    },
    SIZE: {
        "small": Code("255507004", "SCT", "Small"),
        "moderate": Code("255508009", "SCT", "Medium"),
        "large": Code("255509001", "SCT", "Large"),
    },
    MULTIPLICITY: {
        "single": Code("SINGLE", LOCAL_SCHEME, "Single"),
        "multiple": Code("MULTIPLE", LOCAL_SCHEME, "Multiple"),
    },
}
BOX_EDGE_CODES = tuple(
    Code(f"BOX-{edge.upper()}", LOCAL_SCHEME, f"Box {edge}, as a fraction of the image")
    for edge in ("left", "top", "right", "bottom")
)

REPORT = Code("18748-4", "LN", "Diagnostic imaging study")
PROBABILITY = Code("122157", "DCM", "Probability")
PRIORITY = Code("PRIORITY", LOCAL_SCHEME, "Reading priority")
PRIORITY_SCORE = Code("PRIORITY-SCORE", LOCAL_SCHEME, "Priority score")
CARDIOTHORACIC_RATIO = Code("CTR", LOCAL_SCHEME, "Cardiothoracic ratio")
MODEL_RESULTS = Code("MODEL-RESULTS", LOCAL_SCHEME, "Model results")
CONFIRMED_FINDINGS = Code("CONFIRMED", LOCAL_SCHEME, "Confirmed findings")


def get_priority_code(level: str) -> Code:
    """Return the code of the priority `level`."""
    return Code(level.upper(), LOCAL_SCHEME, level.capitalize())


def get_finding_code(name: str) -> Code:
    """Return the code of the finding `name`. A user's own label gets a local code from its digest."""
    if code := OBSERVATION_CODES.get(name) or OTHER_FINDING_CODES.get(name):
        return code
    value = f"USER-{hashlib.sha256(ascii(name).encode()).hexdigest()[:10].upper()}"
    return Code(value, LOCAL_SCHEME, to_long_string(name) or value)


def get_qualifier_codes(finding: Finding) -> dict[Code, Code]:
    """Return the side, zone, size and multiplicity that `finding` states, by the code of their concept."""
    location = finding.location
    values = {
        LATERALITY: location.side if location else None,
        FINDING_SITE: location.zone if location else None,
        SIZE: finding.size,
        MULTIPLICITY: finding.multiplicity,
    }
    return {concept: QUALIFIER_CODES[concept][value] for concept, value in values.items() if value}
