"""Scores of findings."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, precision_score, recall_score, roc_auc_score
from support.scoring import score_part

from wetread import State
from wetread.metrics import compare_aurocs, compute_sensitivity_at_specificity
from wetread.records.chest import Finding


@pytest.fixture
def cases():
    """The labels of 80 studies, and calibrated probabilities."""
    probabilities, draws = np.random.default_rng(0).random((2, 80))
    return draws < probabilities, probabilities


def to_rows(name, values):
    return [{name: value} for value in np.asarray(values, float).tolist()]


@pytest.mark.parametrize("name", ["Edema", "Scoliosis", "Tuberculosis"])
def test_score_findings_matches_scikit_learn_without_masked_labels(cases, name):
    truth, probabilities = cases
    references = to_rows(name, truth[:60]) + [{"No Finding": State.ABSENT}] * 20
    part = score_part("findings", to_rows(name, probabilities), references, specificity=0.8)
    truth, probabilities = truth[:60], probabilities[:60]
    calls = probabilities > 0.5
    expected = {
        "mean AUROC": roc_auc_score(truth, probabilities),
        "mean average precision": average_precision_score(truth, probabilities),
        "mean accuracy": np.mean(truth == calls),
        f"average precision, {name}": average_precision_score(truth, probabilities),
        f"sensitivity, {name}": recall_score(truth, calls),
        f"specificity, {name}": recall_score(~truth, ~calls),
        f"PPV, {name}": precision_score(truth, calls),
        f"NPV, {name}": precision_score(~truth, ~calls),
        f"sensitivity at 80% specificity, {name}": compute_sensitivity_at_specificity(
            truth, probabilities, 0.8
        ),
    }
    for metric, value in expected.items():
        lower, upper = part.intervals[metric]
        assert lower < part.scores[metric] == pytest.approx(value) and value < upper
    assert part.constant_baseline[f"AUROC, {name}"] == 0.5 < part.intervals[f"AUROC, {name}"][0]
    assert list(part.curves) == [name]


def test_score_findings_gives_exact_interval_for_rate_of_0_or_1():
    references = to_rows("Edema", [1] * 5 + [0] * 20)
    part = score_part("findings", references, references)
    assert part.intervals["sensitivity, Edema"] == pytest.approx(binomtest(5, 5).proportion_ci())
    assert part.intervals["specificity, Edema"] == pytest.approx(binomtest(20, 20).proportion_ci())
    assert part.intervals["positives called absent, Edema"] == pytest.approx(binomtest(0, 5).proportion_ci())


def test_score_findings_keeps_other_findings_out_of_chexpert_means():
    references = [{"Edema": row % 2, "Scoliosis": row % 2} for row in range(20)]
    predictions = [{"Edema": row % 2, "Scoliosis": 1 - row % 2} for row in range(20)]
    scores = score_part("findings", predictions, references).scores
    assert (scores["mean AUROC, 10+ positives"], scores["mean AUROC, other findings"]) == (1, 0)


def test_score_findings_indeterminate_is_neither_positive_nor_ruled_out():
    states = ["present", "uncertain", "indeterminate", "absent"]
    predictions = [{"Edema": state} for state in states] * 2 + [None, None]
    part = score_part("findings", predictions, to_rows("Edema", [1] * 4 + [0] * 4 + [1, 0]))
    metrics = ("sensitivity", "specificity", "positives called absent", "negatives ruled out")
    # An unread study lowers the rates of success, and does not dilute the rate of error.
    assert [part.scores[f"{metric}, Edema"] for metric in metrics] == [2 / 5, 2 / 5, 1 / 4, 1 / 5]


def test_score_findings_scores_no_finding_as_study_level_call():
    studies = [
        ({"No Finding": 1}, Finding(0.9, State.PRESENT)),
        ({"No Finding": 1}, Finding(0.6, State.INDETERMINATE)),
        ({"No Finding": 1}, None),
        ({"No Finding": 0}, Finding(0.8, State.PRESENT)),
        ({"Edema": 1}, Finding(0.1, State.ABSENT)),
        ({"No Finding": 0}, None),
        ({"Edema": 0}, Finding(0.9, State.PRESENT)),  # neither normal nor abnormal
    ]
    part = score_part(
        "findings", [{"No Finding": call} for _, call in studies], [labels for labels, _ in studies]
    )
    assert part.scores["abnormal studies called normal"] == 1 / 2
    assert part.scores["normal studies called normal"] == 1 / 3
    assert part.scores["abnormality AUROC"] == 3 / 4
    assert (part.counts["abnormal"], part.counts["normal"]) == (3, 3)


def test_score_findings_states_without_probabilities_have_no_auroc():
    part = score_part(
        "findings", [{"Edema": Finding(None, State.UNCERTAIN)}, None], [{"Edema": State.PRESENT}] * 2
    )
    assert {name: part.scores[name] for name in part.primary_metrics} == {"mean accuracy": 0.5}
    assert part.not_computed["mean AUROC"] == "the system gives no probabilities"


def test_score_findings_accepts_plain_numbers_and_names_unassessed_findings():
    references = [{"Edema": code, "Fracture": 0} for code in (-1, np.nan, 0.0)]
    part = score_part("findings", to_rows("Edema", [0.9, 0.6, 0.2]), references)
    assert (part.scores["mean AUROC"], part.scores["mean accuracy"]) == (1, 2 / 3)
    assert part.notes[-1].endswith("the plain means leave them out: Fracture.")


def test_score_findings_counts_frequent_unassessed_finding_as_half():
    references = [
        {"Edema": row % 2, "Fracture": int(row < 10), "Pneumonia": int(row < 9)} for row in range(30)
    ]
    predictions = [
        {"Edema": 0.2 + 0.1 * row["Edema"], "Pneumonia": 1 - row["Pneumonia"]} for row in references
    ]
    part = score_part("findings", predictions, references)
    assert part.scores["mean AUROC, 10+ positives"] == 0.75
    assert part.constant_baseline["mean AUROC, 10+ positives"] == 0.5
    assert part.scores["mean AUROC"] == 0.5
    assert part.tables["observations"]["Edema"]["calibration error"] == pytest.approx(0.45)


def test_score_findings_runs_delong_on_studies_that_both_systems_scored(cases):
    truth, probabilities = cases
    other = probabilities[::-1]
    against = [None, *to_rows("Edema", other[1:])]
    part = score_part("findings", to_rows("Edema", probabilities), to_rows("Edema", truth), against=against)
    expected = compare_aurocs(truth[1:], probabilities[1:], other[1:])
    assert part.systems["against"].delong == {"AUROC, Edema": expected}
