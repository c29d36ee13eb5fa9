"""The chest report paper's clinical scores, in which "not mentioned" is one of four classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wetread.metrics.intervals import FloatArray, RowIndices, make_row_summer
from wetread.observations import NO_FINDING, OBSERVATIONS, State

CLASS_NAMES = ("uncertain", "absent", "present", "not mentioned")
STATE_CODES: Mapping[State | None, int] = {State.UNCERTAIN: 0, State.ABSENT: 1, State.PRESENT: 2}
NOT_MENTIONED_CODE = 3
MISSING_REPORT_CODE = -1


@dataclass(frozen=True, eq=False)
class FourClassCounts:
    """Counts [14, 4] by observation and class. As in scikit-learn, a ratio whose denominator is 0 is 0.

    Attributes:
        hits: The reports in which both sides have the class.
        predicted: The reports in which the prediction has it.
        support: The reports in which the reference has it.
        is_used: Whether either side has it in any report. Macro averages skip the other classes.
    """

    hits: FloatArray
    predicted: FloatArray
    support: FloatArray
    is_used: NDArray[np.bool_]

    def compute_class_scores(self) -> FloatArray:
        """Return precision, recall and F1, as an array [3, 14, 4]."""
        denominators = np.stack([self.predicted, self.support, (self.predicted + self.support) / 2])
        scores: FloatArray = self.hits / np.where(denominators, denominators, 1)
        return scores

    def compute_macro_scores(self) -> FloatArray:
        """Return precision, recall and F1 averaged over the classes, as an array [3, 14]."""
        scores: FloatArray = self.compute_class_scores().sum(axis=2) / self.is_used.sum(axis=1)
        return scores


def encode_classes(reports: Sequence[Mapping[str, State] | None]) -> NDArray[np.int8]:
    """Return the class codes [reports, 14] of each report's states. None, a missing report, has none."""
    codes = np.full((len(reports), len(OBSERVATIONS)), MISSING_REPORT_CODE, np.int8)
    for row, states in enumerate(reports):
        if states is not None:
            codes[row] = [STATE_CODES.get(states.get(name), NOT_MENTIONED_CODE) for name in OBSERVATIONS]
    # No Finding has only two classes, but some tables write 0 for a blank.
    no_finding_codes = codes[:, OBSERVATIONS.index(NO_FINDING)]
    no_finding_codes[no_finding_codes == STATE_CODES[State.ABSENT]] = NOT_MENTIONED_CODE
    return codes


def get_positive_mask(codes: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Return where `codes` stand for a positive state."""
    return np.isin(codes, [code for state, code in STATE_CODES.items() if state and state.positive])


def make_four_class_counter(
    truth: NDArray[np.int8], predicted: NDArray[np.int8]
) -> Callable[[RowIndices], FourClassCounts]:
    """Return a function that counts any sample of the reports, given the class codes of both sides."""
    classes = np.arange(len(CLASS_NAMES))
    is_true, is_predicted = truth[..., None] == classes, predicted[..., None] == classes
    sum_rows = make_row_summer(np.stack([is_true & is_predicted, is_predicted, is_true], axis=1))
    is_used = (is_true | is_predicted).any(axis=0)

    def count_rows(rows: RowIndices) -> FourClassCounts:
        hits, predicted_counts, support = sum_rows(rows)
        return FourClassCounts(hits, predicted_counts, support, is_used)

    return count_rows
