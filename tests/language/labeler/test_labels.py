"""The labeler's contract: evidence, "No Finding", a user's phrases, and rules that hold for any text."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wetread.errors import InputError
from wetread.language.labeler import Label, Labeler, label
from wetread.observations import NO_FINDING, OBSERVATIONS, PATHOLOGIES, State

WORDS = (
    *("no", "not", "possible", "resolved", "removed", "versus", "or", "and", "with", "is", "if", "small"),
    *(
        "effusion",
        "oedema",
        "tube",
        "infection",
        "granuloma",
        "heart",
        "mediastinum",
        "aorta",
        "cardiomegaly",
    ),
    *("normal", "enlarged", "borderline", "cannot be excluded", "history:", "findings:", "ßİ", "2.5"),
    *("one", "but persists on", "tip of", "due to", "withdrawn", "n/a", "0", "ctr", "history of", "hernia"),
    *(".", ",", ":", "?", "-", "\n"),
)
words = st.lists(st.sampled_from(WORDS), max_size=25)
texts = st.text() | words.map(" ".join) | words.map("".join)


def get_states(text):
    return {name: found.state for name, found in label(text).items()}


def get_evidence(text, name):
    return [text[start:end] for start, end in label(text)[name].evidence]


def test_label_evidence_spans_winning_mentions():
    text = "İ: no left effusion.  Right pleural  effusion. The heart is enlarged."
    assert get_evidence(text, "Pleural Effusion") == ["pleural  effusion"]
    assert get_evidence(text, "Cardiomegaly") == ["heart is enlarged"]


def test_label_no_finding_cites_normal_statements_and_allows_device():
    text = "Lungs are clear. A pacemaker. No effusion."
    assert get_evidence(text, NO_FINDING) == ["Lungs are clear", "No effusion"]


def test_label_other_abnormality_makes_no_finding_absent():
    text = "No effusion. Large pneumoperitoneum."
    assert get_states(text)[NO_FINDING] is State.ABSENT
    assert get_evidence(text, NO_FINDING) == ["pneumoperitoneum"]
    assert get_states("No pneumoperitoneum. Degenerative spine.") == {NO_FINDING: State.PRESENT}


def test_label_ratio_evidence_includes_number():
    assert get_evidence("The CTR is 16/28 today.", "Cardiomegaly") == ["CTR is 16/28"]


@pytest.mark.parametrize("text", ["", " \n", "...", "12", "Findings:", "Indication: cough."])
def test_label_returns_nothing_for_empty_text(text):
    assert label(text) == {}


@pytest.mark.parametrize(
    "text",
    [
        *("nan", "None", "N/A", "Report pending.", "See previous.", "No change.", "No report available."),
        *("Exam cancelled.", "Lorem ipsum dolor sit amet.", "Pacemaker.", "The chest is not normal."),
        "Derrame pleural derecho de gran tamaño. No hay neumotórax. Silueta cardiaca normal.",
        "Heart size is normal. Derrame pleural derecho de gran tamaño.",
        "Kein Pneumothorax. Herz normal. Ausgedehnter Pleuraerguss rechts.",
        "Coeur de taille normale. Pas de pneumothorax. Épanchement pleural droit.",
        "Normal heart. 右肺に大量の胸水を認める",
        "Nondiagnostic study. No pneumothorax.",
        "No effusion. Not suspected but not excluded: edema.",
        "Normal heart. Abnormal right hilum.",
        "No effusion. There is a lesion in the left humerus.",
    ],
)
def test_label_does_not_call_uninterpreted_text_normal(text):
    assert get_states(text).get(NO_FINDING) is not State.PRESENT


@pytest.mark.parametrize(
    "text",
    [
        *("Normal.", "NAD", "Negative chest.", "No active disease.", "No acute cardiopulmonary abnormality."),
        *(
            "Negative for acute abnormality.",
            "No significant abnormality is detected.",
            "Unremarkable study.",
        ),
        "The lung fields are clear. Electronically signed by Dr. Oluwaseun Kowalczyk Nakamura.",
        "No effusion. Not assessed: free air, tube position.",
    ],
)
def test_label_calls_normal_report_no_finding(text):
    assert get_states(text)[NO_FINDING] is State.PRESENT


@given(texts)
def test_label_orders_observations_and_bounds_spans(text):
    labels = label(text)
    assert list(labels) == [name for name in OBSERVATIONS if name in labels]
    for found in labels.values():
        assert found.evidence
        assert list(found.evidence) == sorted(set(found.evidence))
        assert all(0 <= start < end <= len(text) for start, end in found.evidence)


@given(texts)
def test_label_omits_no_finding_with_pathology(text):
    found = get_states(text)
    if NO_FINDING in found:
        assert not any(found[name].positive for name in PATHOLOGIES if name in found)


@given(words)
def test_label_ignores_case_and_spacing(parts):
    assert get_states("  ".join(parts).upper()) == get_states(" ".join(parts))


@given(words)
def test_label_scope_ends_at_heading(parts):
    assert get_states(" ".join(parts) + "\nImpression: fracture.")["Fracture"] is State.PRESENT


@pytest.mark.parametrize("unit", ["no effusion, ", "heart and ", "edema: ", "history ", " ", "\n", "a", "a "])
def test_label_reads_long_unpunctuated_text(unit):
    assert get_states(unit * 10_000 + ". Fracture.")["Fracture"] is State.PRESENT


def test_label_is_thread_safe():
    reports = [f"No effusion. {count} nodules." for count in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(label, reports)) == [label(report) for report in reports]


def test_labeler_applies_user_phrases_to_own_instance(tmp_path):
    path = tmp_path / "phrases.toml"
    path.write_text('Edema = ["wet lung"]\nignore = ["test tube"]')
    text = "No wet lungs. A test tube."
    labels = Labeler(path).label(text)
    assert labels["Edema"] == Label(State.ABSENT, ((3, 12),))
    assert "Support Devices" not in labels
    assert set(label(text)) == {"Support Devices"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b"Edema = [", "not a TOML file"),
        (b"\xff\xfe", "not a TOML file"),
        (b'Oedema = ["wet"]', 'unknown observation "Oedema"'),
        (b'Edema = "wet"', "must be a list"),
        (b"Edema = [1]", "must be a list"),
        (b'Edema = [" "]', "must be a list"),
    ],
)
def test_labeler_rejects_invalid_phrase_file(tmp_path, content, cause):
    path = tmp_path / "phrases.toml"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf"phrases\.toml: .*{cause}"):
        Labeler(path)


def test_label_matches_negex_annotations(shared_data):
    with (shared_data / "negex" / "annotations.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    correct_count = 0
    for row in rows:
        concept = r"\s+".join(map(re.escape, row["Concept"].split()))
        text = re.sub(concept, "pneumothorax", row["Sentence"], count=1, flags=re.IGNORECASE)
        correct_count += (get_states(text).get("Pneumothorax") is State.ABSENT) == (
            row["Negation"] == "Negated"
        )
    assert correct_count / len(rows) > 0.98
