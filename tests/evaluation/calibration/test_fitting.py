import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from wetread.evaluation.calibration.fitting import fit_calibration
from wetread.inference.chest.calibration import DecisionSettings
from wetread.inference.chest.findings import (
    ABSENT,
    PRESENT,
    UNCERTAIN,
    compute_probabilities,
    compute_state_ranks,
)
from wetread.observations import OBSERVATIONS, URGENT
from wetread.recipes.settings import HeadSettings

STUDY_COUNT = 3000
SOURCES = np.arange(STUDY_COUNT) % 2
LABELS = (*OBSERVATIONS, "Tuberculosis", "Female")
DISEASES = (*URGENT, "Cardiomegaly", "Tuberculosis")


def fit_edema(logits, is_positive, sources=SOURCES, **options):
    targets = np.full((len(logits), 14), np.nan)
    targets[:, OBSERVATIONS.index("Edema")] = is_positive
    return fit_calibration(
        np.tile(logits[:, None], 14), targets, sources[: len(logits)], HeadSettings(), **options
    )


def simulate_studies(seed, count=6000):
    """Return logits and targets, with independent diseases and binormal logits."""
    random = np.random.default_rng(seed)
    targets = np.full((count, len(LABELS)), np.nan)
    disease_indices = [LABELS.index(name) for name in DISEASES]
    targets[:, disease_indices] = random.random((count, len(DISEASES))) < 0.07
    targets[:, 0] = ~targets[:, disease_indices].any(axis=1)
    targets[:, -1] = random.random(count) < 0.5
    return random.normal(size=targets.shape) + 2.2 * np.nan_to_num(targets), targets


def fit_and_apply(settings):
    """Fit on one sample, and return the calibration and the targets, ranks and urgency of another."""
    logits, targets = simulate_studies(0)
    calibration = fit_calibration(
        logits, targets, np.zeros(len(logits), int), HeadSettings(), None, settings, names=LABELS
    )
    logits, targets = simulate_studies(1, 20_000)
    probabilities = compute_probabilities(logits, calibration)
    urgent = [
        probabilities[name] >= entry.urgent_from for name, entry in calibration.items() if entry.urgent_from
    ]
    is_positive = dict(zip(LABELS, targets.T == 1, strict=True))
    return calibration, is_positive, compute_state_ranks(probabilities, calibration), np.any(urgent, axis=0)


def test_default_thresholds_keep_their_targets_on_new_studies():
    calibration, is_positive, ranks, is_urgent = fit_and_apply(DecisionSettings())
    is_normal, is_ruled_out = is_positive["No Finding"], ranks["No Finding"] == PRESENT
    for name in DISEASES:
        assert 0.87 < (ranks[name][is_positive[name]] != ABSENT).mean() < 0.95
        assert calibration[name].sensitivity >= 0.9
        assert (ranks[name][is_normal] == ABSENT).mean() > 0.7
    assert is_ruled_out[~is_normal].mean() < 0.065
    assert is_ruled_out[is_normal].mean() > 0.4
    assert is_urgent[is_positive["Pneumothorax"]].mean() > 0.6
    assert calibration["Pneumothorax"].urgent_from == calibration["Pneumothorax"].uncertain_from < 0.3
    assert (calibration["Female"].incidental, calibration["Tuberculosis"].incidental) == (True, False)


def test_urgency_aims_stop_at_bound_on_normal_studies():
    settings = DecisionSettings(default_urgent_sensitivity=0.9, max_urgent_normal_fraction=0.15)
    _, is_positive, _, is_urgent = fit_and_apply(settings)
    assert is_urgent[is_positive["No Finding"]].mean() == pytest.approx(0.15, abs=0.02)


def test_site_targets_override_defaults():
    settings = DecisionSettings(
        rule_out_sensitivity={"Cardiomegaly": 0.99},
        urgent_findings=("Tuberculosis",),
        urgent_sensitivity={"Tuberculosis": 0.9},
    )
    calibration, is_positive, ranks, is_urgent = fit_and_apply(settings)
    assert (ranks["Cardiomegaly"][is_positive["Cardiomegaly"]] != ABSENT).mean() > 0.975
    assert [name for name, entry in calibration.items() if entry.urgent_from is not None] == ["Tuberculosis"]
    assert is_urgent[is_positive["Tuberculosis"]].mean() == pytest.approx(0.9, abs=0.03)
    assert (ranks["Tuberculosis"][is_urgent] >= UNCERTAIN).all()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_curve_matches_logistic_regression(is_weighted):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, STUDY_COUNT)
    is_positive = random.random(STUDY_COUNT) < 1 / (1 + np.exp(2 - 0.7 * logits))
    weights = np.where(is_positive, 1.2, 1) if is_weighted else None
    calibration = fit_edema(logits, is_positive, weights=weights)
    expected = LogisticRegression(C=1e6).fit(logits[:, None], is_positive, weights)
    edema = calibration["Edema"]
    assert (edema.slope, edema.intercept) == pytest.approx(
        (expected.coef_[0, 0], expected.intercept_[0]), abs=0.02
    )
    assert 0.15 < edema.uncertain_from < 0.35  # half the best F1, for calibrated probabilities
    assert [name for name, entry in calibration.items() if entry.assessed] == [
        "Edema"
    ]  # missing is not negative


def test_source_shortcut_does_not_count_as_detection():
    random = np.random.default_rng(1)
    is_positive = random.random(STUDY_COUNT) < np.where(SOURCES, 0.5, 0.02)
    edema = fit_edema(4.0 * SOURCES + random.normal(size=STUDY_COUNT), is_positive)["Edema"]
    assert not edema.assessed
    assert edema.auroc == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("positive_count", "assessed"), [(0, False), (9, False), (10, True), (STUDY_COUNT, False)]
)
def test_label_needs_enough_of_both_classes(positive_count, assessed):
    is_positive = np.arange(STUDY_COUNT) < positive_count
    edema = fit_edema(10.0 * is_positive - 5, is_positive)["Edema"]
    assert edema.assessed is assessed
    assert np.isfinite(edema.slope)


@pytest.mark.parametrize(("study_count", "assessed"), [(24, True), (STUDY_COUNT, False)])
def test_known_finding_is_dropped_only_on_clear_evidence(study_count, assessed):
    is_positive = np.arange(STUDY_COUNT) % 4 < 2
    previous = fit_edema(3.0 * is_positive + np.sin(np.arange(STUDY_COUNT)), is_positive)
    uninformative_logits = (np.arange(study_count) // 4).astype(float)
    edema = fit_edema(uninformative_logits, is_positive[:study_count], previous=previous)["Edema"]
    assert edema.assessed is assessed
    assert (edema == previous["Edema"]) is assessed


@pytest.mark.parametrize("sensitivity", [0.6, 0.8, 0.95])
def test_reporting_sensitivity_holds_on_new_studies(sensitivity):
    random = np.random.default_rng(2)
    is_positive = np.arange(200) < 24
    settings = DecisionSettings(reporting_sensitivity={"Edema": sensitivity}, urgent_findings=())
    detected = []
    for _ in range(15):
        calibration = fit_edema(
            random.normal(size=200) + 1.5 * is_positive, is_positive, 0 * SOURCES, settings=settings
        )
        probabilities = compute_probabilities(random.normal(1.5, size=(200, 14)), calibration)
        detected.append(compute_state_ranks(probabilities, calibration)["Edema"] >= UNCERTAIN)
    assert sensitivity - 0.04 < np.mean(detected) < sensitivity + 0.08
