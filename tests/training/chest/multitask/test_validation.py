"""A side or a zone is stated only at a cutoff that was accurate on held-out images."""

from wetread.inference.chest.localization import MapStatistics
from wetread.training.chest.multitask.validation import MapCase, fit_localization, select_localized


def make_case(right_fraction, is_right, is_peak_inside=True):
    predicted = MapStatistics(right_fraction, (0.4, 0.3, 0.3), (), 1.0, 0.1, 0.5)
    expected = MapStatistics(float(is_right), (1.0, 0.0, 0.0), (), 1.0, 0.1, 0.5)
    return MapCase(predicted, expected, is_peak_inside, has_zone=True)


def test_fit_localization_raises_side_cutoff_above_errors():
    result = fit_localization([make_case(0.97, True)] * 20 + [make_case(0.87, False)] * 5)
    assert result.settings.side_from == 0.9
    assert result.sides == [True] * 20
    assert result.settings.zone_from is None


def test_select_localized_omits_unvalidated_findings():
    results = {
        "too few": fit_localization([make_case(1.0, True)] * 9),
        "wrong": fit_localization([make_case(1.0, False, is_peak_inside=False)] * 30),
        "right": fit_localization([make_case(1.0, True)] * 30),
    }
    assert list(select_localized(results)) == ["right"]
