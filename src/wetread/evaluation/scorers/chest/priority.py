"""Score priorities: how the score ranks abnormal and urgent studies, and which studies are marked urgent."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wetread.evaluation.results import Scores
from wetread.evaluation.scorers.baselines import MIN_POSITIVES, Cohort, Systems, score_systems
from wetread.evaluation.scorers.chest.finding_metrics import PartialRanking
from wetread.evaluation.scorers.chest.study_labels import (
    States,
    encode_abnormal,
    encode_any_positive,
    encode_column,
    has_normal_labels,
)
from wetread.metrics.intervals import RowIndices, Scorer, make_mean_scorer
from wetread.observations import PATHOLOGIES, URGENT
from wetread.records.chest import Level, Priority


def score_priority(
    systems: Systems[Priority | None],
    references: Sequence[States],
    cohort: Cohort,
    urgent_findings: Sequence[str] = URGENT,
) -> Scores:
    """Score priorities.

    Args:
        systems: Each study's priority, or None if it was not read.
        references: Each study's states by name.
        cohort: The rows.
        urgent_findings: The findings that should make a study urgent.

    Returns:
        The scores. A study that was not read counts only as an urgent finding that was not marked urgent.
    """
    truths = {
        "abnormal": encode_abnormal(references),
        "any pathology": encode_any_positive(references, PATHOLOGIES),
        "urgent": encode_any_positive(references, urgent_findings),
    }
    has_finding = {name: encode_column(references, name) == 1 for name in urgent_findings}
    is_normal = (truths["abnormal"] == 0) & has_normal_labels(references)

    def make_scorer(priorities: tuple[Priority | None, ...]) -> Scorer:
        scores = np.array([priority.score if priority else math.nan for priority in priorities])
        is_urgent = np.array([bool(priority and priority.level is Level.URGENT) for priority in priorities])
        rankings = {name: PartialRanking(truth, scores) for name, truth in truths.items()}
        populations = {**has_finding, "normal studies": is_normal & ~np.isnan(scores)}
        score_levels = make_mean_scorer(
            {
                f"marked urgent, {name}": np.where(is_member, is_urgent, math.nan)
                for name, is_member in populations.items()
                if is_member.any()
            }
        )

        def score_rows(rows: RowIndices) -> dict[str, float]:
            aurocs = {
                f"priority AUROC, {name}": ranking.build_histogram(rows).compute_auroc()
                for name, ranking in rankings.items()
            }
            return {**aurocs, **score_levels(rows)}

        return score_rows

    result = score_systems(
        make_scorer,
        systems,
        cohort,
        constant=Priority(Level.ROUTINE, 0.0),
        explain_undefined=lambda _: "the studies that were read and labeled are not of both classes",
    )
    positive_counts = {name: int(np.nansum(truth)) for name, truth in truths.items()}
    notes = [
        f"With under {MIN_POSITIVES} positives, the AUROC for {name} is unreliable."
        for name, count in positive_counts.items()
        if 0 < count < MIN_POSITIVES
    ]
    return replace(
        result,
        counts=positive_counts | {"not read": sum(priority is None for priority in systems.first)},
        method={
            "abnormal": "any pathology, or a negative No Finding; against normal studies",
            "any pathology": f"one of the {len(PATHOLOGIES)}, against all other studies",
            "urgent": f"any of {', '.join(urgent_findings)}; against all other studies",
            "marked urgent": "the fraction of those studies whose level is urgent",
            **result.method,
        },
        notes=(*result.notes, *notes),
    )
