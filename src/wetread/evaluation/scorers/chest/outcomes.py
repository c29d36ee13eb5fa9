"""Metrics that are means of one value for each study, which is measured as soon as the study is read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wetread.evaluation.results import Scores
from wetread.evaluation.scorers.baselines import Cohort, Systems, score_systems
from wetread.metrics.intervals import Scorer, make_mean_scorer

Outcome = Mapping[str, float | None]
"""One study's value of each metric that applies to it. None means that the system gave no output: that scores
0, unless the system has that output for no study at all."""


def count_cases(outcomes: Sequence[Outcome], metric: str) -> int:
    """Return the number of studies to which `metric` applies."""
    return sum(metric in outcome for outcome in outcomes)


def score_outcomes(systems: Systems[Outcome], cohort: Cohort, method: Mapping[str, str]) -> Scores:
    """Average each metric over the studies to which it applies."""

    def make_scorer(outcomes: Sequence[Outcome]) -> Scorer:
        names = {name for outcome in outcomes for name, value in outcome.items() if value is not None}
        return make_mean_scorer(
            {name: [outcome.get(name, math.nan) or 0.0 for outcome in outcomes] for name in sorted(names)}
        )

    result = score_systems(make_scorer, systems, cohort, shuffle=False, explain_undefined=str)
    case_counts = {name: count_cases(systems.first, name) for name in result.scores}
    counts = {f'cases of "{name}"': count for name, count in case_counts.items() if count < result.rows}
    return replace(result, counts=counts, method={**method, **result.method})
