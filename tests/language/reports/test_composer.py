import random
import re
from dataclasses import replace

import pytest
from support.draft_rules import FINDING_WORDS, assert_follows_draft_rules, build_reading, generate_reading

from wetread import State, label
from wetread.language.reports.composer import Composer
from wetread.language.reports.rules import find_rule_violations
from wetread.language.reports.wording import load_wording
from wetread.observations import FINDINGS, NO_FINDING
from wetread.records.chest import Finding, Level, Location, Measurements, Priority

COMPOSER = Composer(load_wording())


def build_finding(probability, side=None, zone=None, size=None, multiplicity=None):
    state = State.PRESENT if probability >= 0.5 else State.UNCERTAIN
    return Finding(probability, state, Location(side, zone), size, multiplicity)


def compose(findings=(), **fields):
    return COMPOSER.compose(build_reading(findings, **fields))


def split_sentences(text):
    return re.split(r"(?<=\.) ", text)


@pytest.fixture(scope="module")
def random_drafts():
    generator = random.Random(0)
    readings = [generate_reading(generator) for _ in range(400)]
    return [replace(reading, report=COMPOSER.compose(reading)) for reading in readings]


def test_compose_follows_draft_rules(random_drafts):
    for reading in random_drafts:
        assert_follows_draft_rules(reading.report, reading.states)
        assert find_rule_violations(reading) == [], reading.report


def test_compose_is_labeled_back_to_same_states(random_drafts):
    for reading in random_drafts:
        labels = label(reading.report.findings)
        for name in FINDINGS:
            if reading.states[name].positive and not reading.other_findings["Fibrosis"].state.positive:
                assert labels[name].state is reading.states[name], (name, reading.report.findings)


def test_compose_names_indeterminate_findings_in_last_line(random_drafts):
    for reading in random_drafts:
        last_line = split_sentences(reading.report.findings)[-1]
        for name in FINDINGS:
            if reading.states[name] is State.INDETERMINATE:
                assert last_line.startswith("Not suspected but not excluded: ")
                assert re.search(FINDING_WORDS[name], last_line), (name, last_line)


def test_compose_writes_grammatical_distinct_sentences(random_drafts):
    errors = re.compile(
        r"\ba [aeiou]|\ban [^aeiou]|There is (multiple|bilateral \w+ies)|There are an? "
        r"|\b(\w+) \1\b|  |[{}]|None\b(?! of)"
        r"|\ban? (\w+ )?(bilateral|multiple)\b"
    )
    for reading in random_drafts:
        for text in (reading.report.findings, reading.report.impression):
            assert not errors.search(text), text
            sentences = split_sentences(text)
            assert len(set(sentences)) == len(sentences), text


def test_compose_limits_impression_to_three_items(random_drafts):
    for reading in random_drafts:
        impression = reading.report.impression
        assert 1 <= len(split_sentences(impression)) <= 3
        assert impression.startswith("CRITICAL: ") == reading.states["Pneumothorax"].positive
        assert ("CT is recommended" in impression) == reading.states["Lung Lesion"].positive


def test_compose_names_only_recorded_sides(random_drafts):
    for reading in random_drafts:
        for name, noun in (("Pneumothorax", "pneumothora"), ("Pleural Effusion", "pleural effusion")):
            location = reading.findings[name].location
            sides = re.findall(rf"(left|right|bilateral) (?:\w+ zone )?{noun}", reading.report.findings)
            assert sides == ([location.side] if location and location.side else [])


def test_compose_normal_study():
    report = compose({"Fracture": "not assessed"}, view="PA", measurements=Measurements(0.447))
    assert report.findings.startswith("PA view. The lungs are clear. ")
    assert "(cardiothoracic ratio 0.45)." in report.findings
    assert report.findings.endswith(" Not assessed: free air, tube position, fracture.")
    assert report.impression == "No acute cardiopulmonary abnormality."


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ({"Pneumothorax": "not assessed"}, "None of the assessed acute findings is seen."),
        (
            {NO_FINDING: "indeterminate"},
            "Inconclusive study with no specific finding; a full review is needed.",
        ),
        (
            {"Lung Lesion": Finding(0.08, State.INDETERMINATE), "Edema": Finding(0.01, State.INDETERMINATE)},
            "Inconclusive study with no specific finding; review for nodule or mass, edema.",
        ),
        (dict.fromkeys((NO_FINDING, *FINDINGS), "not assessed"), "This model assesses none of the findings."),
        (
            {"Scoliosis": "present", "Catheter or Tube": "present"},
            "No acute cardiopulmonary abnormality. Catheter or tube.",
        ),
        ({"COVID-19_Pattern": build_finding(0.2, "left")}, "Possible signs of COVID-19 pattern (left)."),
    ],
)
def test_compose_impression_without_observed_pathology(findings, expected):
    assert compose(findings).impression == expected


def test_compose_does_not_call_study_with_warning_normal():
    report = compose(warnings=("b.dcm: a second frontal image was not read",))
    assert "See the warnings" in report.findings
    assert report.impression.startswith("Incomplete reading")


def test_compose_describes_one_opacity_once():
    report = compose(
        {
            "Lung Opacity": build_finding(0.8, "right", "lower"),
            "Pneumonia": build_finding(0.25),
            "Atelectasis": build_finding(0.2, "right"),
        }
    )
    assert report.impression == "Right lower zone airspace opacity, which may be pneumonia or atelectasis."
    assert report.findings.count("opacity") == 1
    assert "consolidation" not in report.findings


def test_compose_separates_opacities_on_different_sides():
    findings = {
        "Lung Opacity": build_finding(0.7, "bilateral"),
        "Consolidation": build_finding(0.7, "right"),
        "Atelectasis": build_finding(0.2, "left"),
    }
    assert compose(findings).impression == "Right-sided consolidation. Possible left-sided atelectasis."


def test_compose_ranks_and_marks_impression():
    findings = {
        "Cardiomegaly": build_finding(0.9),
        "Lung Opacity": build_finding(0.9),
        "Lung Lesion": build_finding(0.9, "bilateral", multiplicity="multiple"),
        "Mass": build_finding(0.8),
        "Pleural Effusion": build_finding(0.6, "left", "lower", "large"),
        "Pneumothorax": build_finding(0.15, "right"),
    }
    priority = Priority(Level.URGENT, 0.9, ("Pneumothorax", "Pleural Effusion"))
    assert compose(findings, priority=priority).impression == (
        "CRITICAL: Possible right pneumothorax. URGENT: Large left pleural effusion, with cardiomegaly. "
        "Multiple bilateral lung masses; CT is recommended."
    )


@pytest.mark.parametrize(
    ("probability", "hedge"), [(0.05, "Questionable"), (0.2, "Possible"), (0.49, "Suspected")]
)
def test_compose_grades_hedge_by_probability(probability, hedge):
    assert compose({"Cardiomegaly": build_finding(probability)}).impression == f"{hedge} cardiomegaly."


@pytest.mark.parametrize(
    ("state", "view", "ratio", "expected"),
    [
        ("present", "PA", 0.6, "The heart is enlarged (cardiothoracic ratio 0.60)."),
        ("present", "AP", 0.6, "ratio 0.60 on this AP view, which magnifies the heart)."),
        ("present", None, 0.6, "ratio 0.60, an overestimate if the view is AP)."),
        ("uncertain", "PA", 0.48, "There may be cardiomegaly, although the cardiothoracic ratio is 0.48."),
        (
            "absent",
            "PA",
            0.53,
            "There is no definite cardiomegaly, although the cardiothoracic ratio is 0.53.",
        ),
        ("indeterminate", "PA", 0.53, " The cardiothoracic ratio is 0.53."),
    ],
)
def test_compose_states_ratio_without_contradiction(state, view, ratio, expected):
    text = compose({"Cardiomegaly": state}, view=view, measurements=Measurements(ratio)).findings
    assert expected in text
    assert not re.search("heart[^.]* normal", text)


def test_compose_does_not_deny_what_custom_label_states():
    text = compose({"Loculated_Effusion": "present"}).findings
    assert "There are signs of loculated effusion." in text
    assert "clear" not in text
    assert "pleural effusion" not in text
