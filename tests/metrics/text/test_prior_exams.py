"""Which reports speak of an earlier exam."""

import pytest

from wetread.metrics.text.prior_exams import has_prior_reference


@pytest.mark.parametrize(
    "text",
    [
        "STABLE appearance of the heart.",
        "A nodule is again seen.",
        "Compared with the previous chest\nradiograph, the lungs are clearer.",
        "No significant change.",
        "The effusion has resolved.",
        "Interval removal of the drain.",
        "The opacity is larger than on the prior.",
        "As compared to ___, the heart is larger.",
        "No prior study is available. The tube is unchanged.",
    ],
)
def test_has_prior_reference_detects_comparison(text):
    assert has_prior_reference(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Signs of prior granulomatous disease and a previous sternotomy.",
        "No prior studies are available for comparison.",
        "Recommend comparison with old films.",
        "Prior imaging would be helpful.",
        "No degenerative change. Increased lung markings.",
        "The right base is denser compared to the left.",
        "Short interval follow-up is advised. The remainder is normal.",
    ],
)
def test_has_prior_reference_ignores_history_and_advice(text):
    assert not has_prior_reference(text)
