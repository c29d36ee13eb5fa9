"""Scores of priorities."""

from wetread import State
from wetread.evaluation.scorers.baselines import Cohort, Systems
from wetread.evaluation.scorers.chest.priority import score_priority
from wetread.imaging import Study
from wetread.records.chest import Level, Priority

PRESENT, ABSENT = State.PRESENT, State.ABSENT


def make_states(normal, effusion=ABSENT, fracture=ABSENT):
    return {"No Finding": normal, "Pleural Effusion": effusion, "Fracture": fracture}


def score(scores, references, others=None, **options):
    """A score of 0.5 or more is urgent."""
    systems = Systems(scores, others or {}).map(
        lambda value: value and Priority(Level.URGENT if value >= 0.5 else Level.ROUTINE, value)
    )
    return score_priority(
        systems, references, Cohort([Study("", ())] * len(scores), sample_count=20), **options
    )


def test_score_priority_worked_example():
    studies = [
        (0.1, make_states(PRESENT)),
        (0.5, make_states(PRESENT)),
        (0.3, make_states(ABSENT)),  # abnormal by a finding outside the 14
        (0.9, make_states(ABSENT, fracture=PRESENT)),
        (0.7, make_states(PRESENT, effusion=State.UNCERTAIN)),
        (0.8, {"Fracture": ABSENT}),  # neither normal nor abnormal
        (None, make_states(ABSENT, effusion=PRESENT)),
    ]
    result = score(*zip(*studies, strict=True), others={"other": [0.5] * 7})
    assert result.scores == {
        "priority AUROC, abnormal": 5 / 6,
        "priority AUROC, any pathology": 1,
        "priority AUROC, urgent": 3 / 4,
        "marked urgent, Pleural Effusion": 1 / 2,
        "marked urgent, normal studies": 1 / 2,
    }
    assert result.counts == {"abnormal": 4, "any pathology": 3, "urgent": 2, "not read": 1}
    assert result.comparison["priority AUROC, urgent"].other == 0.5


def test_score_priority_without_no_finding_takes_no_pathology_as_normal():
    result = score([0.2, 0.4], [{"Fracture": ABSENT, "Support Devices": PRESENT}, {"Fracture": PRESENT}])
    assert result.scores == {"priority AUROC, abnormal": 1, "priority AUROC, any pathology": 1}
    assert list(result.not_computed) == ["priority AUROC, urgent"]


def test_score_priority_follows_models_urgent_findings():
    result = score([0.2, 0.6], [{"Fracture": ABSENT}, {"Fracture": PRESENT}], urgent_findings=["Fracture"])
    assert result.scores["priority AUROC, urgent"] == result.scores["marked urgent, Fracture"] == 1
