"""Draft rules 1 to 3, implemented independently of the product's own check, and readings to test them on."""

import re

from hypothesis import strategies as st

from wetread import State, label
from wetread.observations import (
    FINDINGS,
    NO_FINDING,
    OPACITIES,
    OTHER_FINDINGS,
    PATHOLOGIES,
    SUBTYPES,
    URGENT,
)
from wetread.records.base import ModelIdentity, Status
from wetread.records.chest import (
    Finding,
    Laterality,
    Level,
    Location,
    Measurements,
    Multiplicity,
    Priority,
    Reading,
    Size,
    Zone,
)

UNKNOWABLE_WORDS = re.compile(
    r"\b(stable|unchanged|again|prior|previous\w*|interval|compar\w+|new|remains?|persist\w*|improv\w+|since"
    r"|history|status post|discussed|phone|lateral|lobes?)\b|xx",
    re.I,
)
FINDING_WORDS = {
    "Enlarged Cardiomediastinum": "mediastin",
    "Cardiomegaly": r"heart (is|size)|cardiac|cardiomegaly",
    "Lung Opacity": r"opacit|infiltrat|air ?space disease|lungs are clear",
    "Lung Lesion": r"nodul|mass",
    "Edema": "edema",
    "Consolidation": "consolidat",
    "Pneumonia": "pneumoni",
    "Atelectasis": "atelecta",
    "Pneumothorax": "pneumothora",
    "Pleural Effusion": "effusion",
    "Pleural Other": "thickening",
    "Fracture": r"fracture|bon[ey]|osseous|skelet",
    "Support Devices": r"device|tubes?\b|catheter",
}
_LIMITS = re.compile(r"(Not assessed|Not suspected but not excluded|Inconclusive study)[^.]*\.")


def assert_follows_draft_rules(report, states):
    for text in (report.findings, report.impression):
        assert re.fullmatch(r"[A-Z].*\.", text), text
        assert not UNKNOWABLE_WORDS.search(text), text
        labels = label(text)
        for name in FINDINGS:
            if name == "Lung Opacity" and "scarring" in _LIMITS.sub("", text):
                continue  # Fibrosis may be less certain than its parent, and stands for it
            if states[name].positive:
                assert name in labels or text is report.impression, (name, text)
                if name in labels:
                    assert labels[name].state in (states[name], State.UNCERTAIN), (name, text)
            elif states[name] is State.ABSENT:
                assert name not in labels or labels[name].state is State.ABSENT, (name, text)
            else:
                assert name not in labels, (name, text)
                assert not re.search(FINDING_WORDS[name], _LIMITS.sub("", text), re.I), (name, text)
        is_clear = all(states[name] is State.ABSENT for name in ("Lung Opacity", *OPACITIES))
        if not is_clear or states["Pneumothorax"].positive or states["Pleural Effusion"].positive:
            assert "clear" not in text.lower(), text
        if states[NO_FINDING] is not State.PRESENT or any(states[name].positive for name in PATHOLOGIES):
            assert not re.search(r"no acute cardiopulmonary|normal (chest|study|exam)", text, re.I), text


def build_reading(findings=(), **fields):
    """Build a reading from states or findings by name. The other observations are absent."""
    given = {name: _to_finding(value) for name, value in dict(findings).items()}
    observations = {name: given.pop(name, Finding(0.01, State.ABSENT)) for name in FINDINGS}
    is_ruled_out = all(observations[name].state in (State.ABSENT, State.NOT_ASSESSED) for name in PATHOLOGIES)
    no_finding = given.pop(NO_FINDING, Finding(0.5, State.PRESENT if is_ruled_out else State.ABSENT))
    return Reading(
        id="study",
        images=("study.png",),
        status=Status.OK,
        model=ModelIdentity("test", "0"),
        findings={NO_FINDING: no_finding, **observations},
        other_findings=given,
        **fields,
    )


def _to_finding(value):
    return value if isinstance(value, Finding) else Finding(None, State(value))


_PROBABILITIES = {
    State.NOT_ASSESSED: [None],
    State.ABSENT: [0.01],
    State.INDETERMINATE: [0.03, 0.04],
    State.UNCERTAIN: [0.06, 0.2, 0.4],
    State.PRESENT: [0.6, 0.9],
}


def generate_reading(random, other_names=(*OTHER_FINDINGS, "Tuberculosis")):
    """Generate a reading in which each finding is at least as likely as its subtypes."""
    positive_rate = random.choice([0, 0.05, 0.2, 1])
    weights = [random.choice([0, 0.15]), 1, random.choice([0, 0.5]), positive_rate, positive_rate]
    findings = {}
    for name in (*FINDINGS, *other_names):
        (state,) = random.choices(list(_PROBABILITIES), weights)
        findings[name] = (random.choice(_PROBABILITIES[state]), state)
    for parent, subtypes in SUBTYPES.items():
        family = [findings[name] for name in (parent, *subtypes) if name in findings]
        findings[parent] = max(family, key=lambda finding: finding[0] or 0)

    def choose_optional(values):
        return random.choice([None, random.choice(list(values))])

    for name, (probability, state) in findings.items():
        details = ()
        if state.positive:
            location = Location(choose_optional(Laterality), choose_optional(Zone))
            details = (location, choose_optional(Size), choose_optional(Multiplicity))
        findings[name] = Finding(probability, state, *details)
    urgent = tuple(name for name in URGENT if findings[name].state.positive and random.random() < 0.7)
    return build_reading(
        findings,
        view=choose_optional(["PA", "AP"]),
        measurements=Measurements(choose_optional([0.42, 0.504, 0.58])),
        priority=Priority(Level.URGENT if urgent else Level.SOON, 0.5, urgent),
    )


observation_readings = st.randoms(use_true_random=True).map(lambda random: generate_reading(random, ()))
