"""The names of the findings, their states, and the relations between findings."""

from enum import StrEnum


class State(StrEnum):
    """What a model or a report says about one finding."""

    PRESENT = "present"  # more likely than not
    UNCERTAIN = "uncertain"  # likely enough to be reported with a hedge
    INDETERMINATE = "indeterminate"  # not suspected, but not ruled out
    ABSENT = "absent"  # ruled out
    NOT_ASSESSED = "not assessed"  # the model does not detect the finding well enough

    @property
    def positive(self) -> bool:
        """Whether the state counts as positive in scoring: present or uncertain."""
        return self in (State.PRESENT, State.UNCERTAIN)


NO_FINDING = "No Finding"

OBSERVATIONS = (
    NO_FINDING,
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Opacity",
    "Lung Lesion",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
)
"""The 14 CheXpert observations, in CheXpert's order."""

FINDINGS = OBSERVATIONS[1:]

OTHER_FINDINGS = (
    "Mass",
    "Nodule",
    "Emphysema",
    "Fibrosis",
    "Hiatal Hernia",
    "Low Lung Volumes",
    "Calcified Granuloma",
    "Tortuous Aorta",
    "Aortic Calcification",
    "Elevated Hemidiaphragm",
    "Scoliosis",
    "Spine Degeneration",
    "Sternotomy",
    "Catheter or Tube",
    "Implanted Device",
    "Surgical Clips",
)
"""The built-in findings beyond the 14 observations. A model may also have labels of a user's own."""

# As in CheXpert, a study with only a support device is "No Finding".
PATHOLOGIES = tuple(name for name in FINDINGS if name != "Support Devices")

# The built-in findings that are compatible with "No Finding": devices, and chronic or technical findings.
INCIDENTAL_FINDINGS = frozenset({"Support Devices", *OTHER_FINDINGS}).difference(
    ("Mass", "Nodule", "Emphysema", "Fibrosis", "Hiatal Hernia")
)

OPACITIES = ("Lung Lesion", "Edema", "Consolidation", "Pneumonia", "Atelectasis")

# Each key is implied by any of its subtypes. A subtype's own entry comes before the entry that lists it.
SUBTYPES = {
    "Lung Lesion": ("Mass", "Nodule"),
    "Lung Opacity": (*OPACITIES, "Fibrosis"),
    "Support Devices": ("Catheter or Tube", "Implanted Device"),
}

# The findings that make a study urgent by default. `calibrate` can store another list in a model.
URGENT = ("Pneumothorax", "Pleural Effusion", "Edema", "Consolidation", "Pneumonia")

# An urgent finding that is urgent whenever it is suspected, and that ranks above all others.
CRITICAL_FINDING = "Pneumothorax"

# The weight of each finding in the priority score. These are judgments, not fitted values.
SEVERITY = {
    "Pneumothorax": 1.0,
    "Edema": 0.8,
    "Consolidation": 0.7,
    "Pneumonia": 0.7,
    "Pleural Effusion": 0.7,
    "Lung Lesion": 0.4,
    "Enlarged Cardiomediastinum": 0.4,
    "Fracture": 0.4,
    "Atelectasis": 0.25,
    "Cardiomegaly": 0.25,
    "Lung Opacity": 0.2,
    "Pleural Other": 0.15,
    "Support Devices": 0.1,
}
