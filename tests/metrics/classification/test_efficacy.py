"""Clinical efficacy against scikit-learn."""

from dataclasses import astuple

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from wetread.errors import WetreadError
from wetread.metrics import clinical_efficacy

COMPETITION_INDICES = [2, 5, 6, 8, 10]


@pytest.mark.parametrize(("rows", "prevalence"), [(2, 0), (5, 0.1), (200, 0.2), (3, 1)])
def test_clinical_efficacy_matches_scikit_learn(rows, prevalence):
    truth, predicted = np.random.default_rng(0).random((2, rows, 14)) < prevalence

    def compute_expected(average, labels=None):
        return precision_recall_fscore_support(
            truth, predicted, average=average, labels=labels, zero_division=0
        )

    result = clinical_efficacy(truth, predicted)
    np.testing.assert_allclose(
        [astuple(score) for score in result.observations.values()], np.array(compute_expected(None)).T
    )
    assert astuple(result.micro_14) == pytest.approx((*compute_expected("micro")[:3], truth.sum()))
    assert astuple(result.macro_5) == pytest.approx(
        (*compute_expected("macro", COMPETITION_INDICES)[:3], truth[:, COMPETITION_INDICES].sum())
    )
    if not truth.any():
        assert np.isnan([value for name, value in result.scores().items() if "cro" in name]).all()
        return
    assert result.scores() == pytest.approx(
        {
            "micro F1, 14": compute_expected("micro")[2],
            "macro F1, 14": compute_expected("macro")[2],
            "micro F1, 5": compute_expected("micro", COMPETITION_INDICES)[2],
            "macro F1, 5": compute_expected("macro", COMPETITION_INDICES)[2],
            "F1 per report": compute_expected("samples")[2],
        }
    )


def test_clinical_efficacy_rejects_wrong_shape():
    with pytest.raises(WetreadError, match=r"not \(2, 13\) and \(2, 13\)"):
        clinical_efficacy(np.zeros((2, 13)), np.zeros((2, 13)))
