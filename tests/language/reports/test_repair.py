import re
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from support.draft_rules import (
    UNKNOWABLE_WORDS,
    assert_follows_draft_rules,
    build_reading,
    observation_readings,
)

from wetread import OBSERVATIONS, State, label
from wetread.language.reports.composer import Composer
from wetread.language.reports.repair import finalize_report, repair_sentences, sort_by_probability
from wetread.language.reports.rules import find_rule_violations
from wetread.language.reports.sentence_filter import extract_allowed_sentences
from wetread.language.reports.wording import load_wording
from wetread.observations import FINDINGS
from wetread.records.chest import Finding, Report

COMPOSER = Composer(load_wording())
QUALIFIER_WORDS = re.compile(
    r"\b(views?|left|right|bilateral\w*|upper|lower|bas(e|es|ilar)|apex|apical|mild\w*|moderate\w*|severe\w*"
    r"|small|large|spine|aort\w+|granulom\w+)\b|\d"
)
SENTENCES = [
    "the lungs are clear",
    "heart and lungs appear normal",
    "the cardiomediastinal silhouette is unremarkable",
    "the cardiomediastinal silhouette is not enlarged",
    "the heart is enlarged",
    "the heart is borderline enlarged",
    "no opacity, effusion or pneumothorax is seen",
    "no pneumonia, edema, nodules or masses",
    "the bones appear intact",
    "the pleural spaces are clear",
    "pulmonary vasculature appears normal",
    "there is a mediastinal abnormality",
    "opacity may represent atelectasis or pneumonia",
    "there are pleural effusions",
    "the heart is stable",
    "a 4 cm mass in the left upper lobe",
    "no xxxx of pneumothorax",
    "the study is normal",
    "the heart is normal, no acute abnormality",
    "no acute osseous findings or pneumothorax",
    "pulmonary vascular congestion without edema",
    "there is a pneumothorax, no pneumothorax",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(SENTENCES) | st.text(max_size=20), max_size=8), observation_readings)
def test_finalize_report_follows_rules_for_any_sentences(sentences, reading):
    report = finalize_report(sentences, reading, COMPOSER)
    assert_follows_draft_rules(report, reading.states)
    assert find_rule_violations(replace(reading, report=report)) == []
    labels = label(report.findings)
    assert all(
        labels[name].state is reading.states[name] for name in FINDINGS if reading.states[name].positive
    )


@given(st.lists(st.sampled_from(SENTENCES), max_size=8), observation_readings)
def test_repair_sentences_is_idempotent(sentences, reading):
    repaired = repair_sentences(sentences, reading.states)
    assert repair_sentences(repaired, reading.states) == repaired


def test_finalize_report_keeps_true_sentences_and_adds_missing_ones():
    sentences = ["the lungs are clear", "the heart is enlarged", "no effusion or pneumothorax"]
    reading = build_reading({"Cardiomegaly": "present", "Pleural Effusion": "uncertain"})
    assert finalize_report(sentences, reading, COMPOSER) == Report(
        "There may be a pleural effusion. The heart is enlarged. There is no pneumothorax.",
        "Cardiomegaly. Possible pleural effusion.",
    )


def test_finalize_report_names_indeterminate_finding_only_in_closing_line():
    reading = build_reading({"Pneumothorax": "indeterminate"})
    report = finalize_report(
        ["no effusion or pneumothorax", "the heart is normal in size"], reading, COMPOSER
    )
    assert report.findings == (
        "The heart is normal in size. There is no pleural effusion. "
        "Not suspected but not excluded: pneumothorax."
    )


def test_finalize_report_composes_when_other_finding_is_positive():
    reading = build_reading({"Tuberculosis": "present"})
    assert finalize_report(["the lungs are clear"], reading, COMPOSER) == COMPOSER.compose(reading)


def test_repair_sentences_drops_sentences_outside_grammar():
    invalid = [
        "there is no consolidation is seen",
        "no pneumothorax or",
        "no pneumothorax or acute abnormality",
    ]
    states = build_reading().states
    assert repair_sentences(invalid, states) == repair_sentences([], states)


def test_extract_allowed_sentences_removes_unknowable_text():
    report = (
        "Stable moderate cardiomegaly.  Again seen is a 2.5 cm mass. Small left pleural effusion; "
        "no XXXX. There is a patchy opacity in the right lower lobe. Discussed by phone. Old spine hardware."
    )
    assert extract_allowed_sentences(report) == ["cardiomegaly", "pleural effusion", "there is an opacity"]


@given(st.lists(st.sampled_from([*" ".join(SENTENCES).split(), "prior", "right", "mild", ".", "2.5"])))
def test_extract_allowed_sentences_never_returns_forbidden_word(words):
    text = " ".join(extract_allowed_sentences(" ".join(words)))
    assert not UNKNOWABLE_WORDS.search(text)
    assert not QUALIFIER_WORDS.search(text)


def test_sort_by_probability_puts_likeliest_positive_first():
    findings = dict.fromkeys(OBSERVATIONS, Finding(None, State.NOT_ASSESSED)) | {
        "Pneumothorax": Finding(0.4, State.ABSENT),
        "Edema": Finding(0.2, State.UNCERTAIN),
        "Cardiomegaly": Finding(0.7, State.PRESENT),
    }
    sentences = ["no pneumothorax", "there may be pulmonary edema", "the heart is enlarged"]
    assert sort_by_probability(sentences, findings) == sentences[::-1]
