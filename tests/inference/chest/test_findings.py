import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.synthetic_model import CALIBRATION, LABELS, build_logits

from wetread import OBSERVATIONS, State
from wetread.inference.chest.calibration import Calibration
from wetread.inference.chest.findings import compute_findings, list_pathologies
from wetread.inference.chest.priority import compute_priority
from wetread.observations import SUBTYPES


def decide_study(probabilities, **options):
    findings = compute_findings(build_logits(probabilities), CALIBRATION, **options)
    return findings, compute_priority(findings, CALIBRATION)


@pytest.mark.parametrize(
    ("name", "probability", "state", "no_finding", "level"),
    [
        ("Pneumothorax", 0.5, "present", "absent", "urgent"),
        ("Pneumothorax", 0.1, "uncertain", "absent", "urgent"),
        ("Pneumothorax", 0.05, "indeterminate", "indeterminate", "routine"),
        ("Pneumothorax", 0.01, "absent", "indeterminate", "routine"),
        ("Pneumonia", 0.3, "uncertain", "absent", "soon"),
        ("Pneumonia", 0.9, "present", "absent", "urgent"),
        ("Cardiomegaly", 0.9, "present", "absent", "soon"),
        ("Support Devices", 0.9, "present", "indeterminate", "soon"),
        ("Scoliosis", 0.9, "present", "indeterminate", "routine"),
        ("Tuberculosis", 0.25, "uncertain", "absent", "soon"),
        ("Tuberculosis", 0.35, "uncertain", "absent", "urgent"),
    ],
)
def test_thresholds_decide_state_and_level(name, probability, state, no_finding, level):
    findings, priority = decide_study({name: probability, "No Finding": 0.6})
    assert (findings[name].state, findings["No Finding"].state, priority.level) == (state, no_finding, level)
    assert priority.urgent_findings == ((name,) if level == "urgent" else ())


def test_study_rule_out_makes_pathologies_absent_but_not_devices():
    findings, _ = decide_study({"Edema": 0.05, "Support Devices": 0.05, "Scoliosis": 0.9})
    states = [findings[name].state for name in ("No Finding", "Edema", "Support Devices", "Scoliosis")]
    assert states == ["present", "absent", "indeterminate", "present"]


def test_unread_image_prevents_every_rule_out():
    findings, _ = decide_study({}, allow_rule_out=False)
    assert {finding.state for finding in findings.values()} == {State.INDETERMINATE}


def test_lung_lesion_leaves_mass_and_nodule_not_both_absent():
    findings, _ = decide_study({"Lung Lesion": 0.9})
    assert findings["Mass"].state is findings["Nodule"].state is State.INDETERMINATE


def test_score_ranks_suspected_pneumothorax_above_certain_effusion():
    studies = [
        {"Pneumothorax": 0.9},
        {"Pneumothorax": 0.11},
        {"Pleural Effusion": 0.99, "Edema": 0.9, "Atelectasis": 0.9},
        {"Edema": 0.88},
        {"Edema": 0.5},
        {"Cardiomegaly": 0.88},
        {},
    ]
    scores = [decide_study(study)[1].score for study in studies]
    assert scores == sorted(set(scores), reverse=True)
    assert scores[0] <= 1 and scores[-1] >= 0


def test_extreme_logits_do_not_overflow():
    findings = [compute_findings([logit] * len(LABELS), CALIBRATION)["Edema"] for logit in (-1e6, 1e6)]
    assert [finding.probability for finding in findings] == [0, 1]


@given(
    st.lists(st.sampled_from([-7, -7, -7, -3, -1, 3]), min_size=len(LABELS), max_size=len(LABELS)),
    st.sets(st.sampled_from(LABELS), max_size=4),
)
def test_findings_are_mutually_consistent(logits, unassessed):
    calibration = CALIBRATION | dict.fromkeys(unassessed, Calibration())
    findings = compute_findings(logits, calibration)
    assert all((each.probability is None) == (each.state is State.NOT_ASSESSED) for each in findings.values())
    pathology_states = {findings[name].state for name in list_pathologies(calibration)}
    assert any(state.positive for state in pathology_states) == (findings["No Finding"].state is State.ABSENT)
    if findings["No Finding"].state is State.PRESENT:
        assert pathology_states == {State.ABSENT}
    for parent, subtypes in SUBTYPES.items():
        for subtype in set(subtypes).intersection(LABELS) - unassessed if parent not in unassessed else ():
            assert findings[parent].probability >= findings[subtype].probability
            assert findings[parent].state.positive or not findings[subtype].state.positive
            assert findings[parent].state is not State.ABSENT or findings[subtype].state is State.ABSENT


def test_model_that_assesses_nothing_rules_nothing_out():
    findings = compute_findings([-6] * 14, dict.fromkeys(OBSERVATIONS, Calibration()))
    assert {finding.state for finding in findings.values()} == {State.NOT_ASSESSED}
    assert compute_priority(findings).level == "soon"
