"""Weekly quality statistics of live chest studies, and their drift from the first four weeks."""

import json
import math
import sqlite3
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from wetread.records.base import Status
from wetread.records.chest import Level
from wetread.service.storage.database import Database, to_datetime
from wetread.service.storage.studies.triage import get_model_states, select_positive_findings
from wetread.service.storage.study import StoredStudy, StudyKind

BASELINE_WEEK_COUNT = 4
DRIFT_Z_SCORE = 3.3  # two-sided p of 0.001, because some 60 figures are tested each week
MIN_DRIFT_SAMPLE_SIZE = 20
MIN_DRIFT_RATIO = 1.5  # a volume or a time must also change by this factor

_FIRST_MONDAY_TIMESTAMP = 4 * 86_400  # 1970-01-05
_WEEK_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class QualityPeriod:
    """The figures of one week or of the baseline. A figure without any data is None.

    Attributes:
        start: The first day, a Monday in UTC.
        volume: The number of studies; for the baseline, the mean for each week.
        median_draft_seconds: From arrival to the first reading.
        median_urgent_review_seconds: From arrival to the first review, of reviewed urgent studies.
        refusal_rate: The fraction of studies that were refused or unreadable.
        disagreement_rate: The fraction of reviewers' verdicts that disagree with the model.
        finding_rates: For each finding, the fraction of read studies in which the model suspects it.
        disagreement_rates: `disagreement_rate` for each finding.
        drift: The figures that differ from the baseline, such as "finding_rates.Edema".
    """

    start: date
    volume: float
    median_draft_seconds: float | None
    median_urgent_review_seconds: float | None
    refusal_rate: float | None
    disagreement_rate: float | None
    finding_rates: dict[str, float]
    disagreement_rates: dict[str, float]
    drift: list[str]


@dataclass(frozen=True)
class QualityReport:
    """The baseline, which is None in an empty store, and consecutive weeks up to the current one."""

    baseline: QualityPeriod | None
    weeks: list[QualityPeriod]


@dataclass(frozen=True)
class _Sample:
    """The observations of one period."""

    count: int
    refused_count: int
    draft_seconds: list[float]
    urgent_review_seconds: list[float]
    finding_counts: Counter[str]
    verdict_counts: Counter[str]
    disagreement_counts: Counter[str]

    def get_proportions(self, finding_names: Iterable[str]) -> dict[str, tuple[int, int]]:
        """Return the numerator and denominator of each rate."""
        proportions = {
            "refusal_rate": (self.refused_count, self.count),
            "disagreement_rate": (self.disagreement_counts.total(), self.verdict_counts.total()),
        }
        for name in finding_names:
            proportions[f"finding_rates.{name}"] = self.finding_counts[name], self.count - self.refused_count
        for name, verdict_count in self.verdict_counts.items():
            proportions[f"disagreement_rates.{name}"] = self.disagreement_counts[name], verdict_count
        return proportions


def update_statistics(db: sqlite3.Connection, study: StoredStudy) -> None:
    """Write or delete the row of `study` in `study_statistics`."""
    if study.kind is not StudyKind.CHEST or study.is_archived or study.set_aside_reason or not study.record:
        db.execute("DELETE FROM study_statistics WHERE study = ?", (study.key,))
        return
    review_seconds = None
    if study.reviews:
        first_review = study.reviews[0]
        if (first_review.reading.record["priority"] or {}).get("level") == Level.URGENT:
            review_seconds = (first_review.time - study.received).total_seconds()
    db.execute(
        "INSERT OR REPLACE INTO study_statistics VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            study.key,
            study.received.timestamp(),
            (study.readings[0].time - study.received).total_seconds(),
            review_seconds,
            study.record["status"] != Status.OK,
            json.dumps(select_positive_findings(get_model_states(study.record))),
            json.dumps(study.review.agreement if study.review else {}),
        ),
    )


def compute_quality_report(database: Database, week_count: int) -> QualityReport:
    """Compute the baseline and at most the last `week_count` weeks, including the current one."""
    with database.read() as db:
        first_timestamp = db.execute("SELECT min(received) FROM study_statistics").fetchone()[0]
        if first_timestamp is None:
            return QualityReport(None, [])
        first_week, current_week = _get_week_index(first_timestamp), _get_week_index(time.time())
        baseline_end = first_week + BASELINE_WEEK_COUNT
        baseline = _load_sample(db, first_week, baseline_end)
        weeks = range(max(first_week, current_week - week_count + 1), current_week + 1)
        samples = {week: _load_sample(db, week, week + 1) for week in weeks}
    # The first study may have arrived in the middle of a week.
    baseline_seconds = min(_get_week_start(baseline_end), time.time()) - first_timestamp
    weekly_volume = baseline.count / max(1, baseline_seconds / _WEEK_SECONDS)
    names = sorted({name for sample in (baseline, *samples.values()) for name in sample.finding_counts})
    periods = []
    for week, sample in samples.items():
        drift = []
        if week >= baseline_end:
            drift = _detect_drift(sample, baseline, names)
            if week < current_week and _has_volume_drift(sample.count, weekly_volume):
                drift.insert(0, "volume")
        periods.append(_summarize_sample(week, sample, sample.count, names, drift))
    return QualityReport(_summarize_sample(first_week, baseline, round(weekly_volume, 1), names, []), periods)


def _get_week_index(timestamp: float) -> int:
    return int((timestamp - _FIRST_MONDAY_TIMESTAMP) // _WEEK_SECONDS)


def _get_week_start(week_index: int) -> int:
    return _FIRST_MONDAY_TIMESTAMP + week_index * _WEEK_SECONDS


def _load_sample(db: sqlite3.Connection, first_week: int, end_week: int) -> _Sample:
    def select_rows(columns: str, joined_table: str = "", grouping: str = "") -> list[sqlite3.Row]:
        query = f"SELECT {columns} FROM study_statistics {joined_table} WHERE received >= ? AND received < ?"
        return db.execute(
            f"{query} {grouping}", tuple(map(_get_week_start, (first_week, end_week)))
        ).fetchall()

    rows = select_rows("draft_seconds, urgent_review_seconds, refused")
    findings = select_rows("value, count(*) AS count", ", json_each(findings)", "GROUP BY 1")
    verdicts = select_rows("key, count(*), sum(NOT value)", ", json_each(agreement)", "GROUP BY 1")
    return _Sample(
        count=len(rows),
        refused_count=sum(refused for _, _, refused in rows),
        draft_seconds=[seconds for seconds, _, _ in rows],
        urgent_review_seconds=[seconds for _, seconds, _ in rows if seconds is not None],
        finding_counts=Counter({row["value"]: row["count"] for row in findings}),
        verdict_counts=Counter({name: count for name, count, _ in verdicts}),
        disagreement_counts=Counter({name: count for name, _, count in verdicts}),
    )


def _summarize_sample(
    week_index: int, sample: _Sample, volume: float, finding_names: Sequence[str], drift: list[str]
) -> QualityPeriod:
    rates = {
        name: part / whole for name, (part, whole) in sample.get_proportions(finding_names).items() if whole
    }

    def select_rates(prefix: str) -> dict[str, float]:
        return {name.removeprefix(prefix): rate for name, rate in rates.items() if name.startswith(prefix)}

    return QualityPeriod(
        start=to_datetime(_get_week_start(week_index)).date(),
        volume=volume,
        median_draft_seconds=_compute_median(sample.draft_seconds),
        median_urgent_review_seconds=_compute_median(sample.urgent_review_seconds),
        refusal_rate=rates.get("refusal_rate"),
        disagreement_rate=rates.get("disagreement_rate"),
        finding_rates=select_rates("finding_rates."),
        disagreement_rates=select_rates("disagreement_rates."),
        drift=drift,
    )


def _compute_median(values: Sequence[float]) -> float | None:
    return statistics.median(values) if values else None


def _detect_drift(sample: _Sample, baseline: _Sample, finding_names: Sequence[str]) -> list[str]:
    durations = {
        "median_draft_seconds": (sample.draft_seconds, baseline.draft_seconds),
        "median_urgent_review_seconds": (sample.urgent_review_seconds, baseline.urgent_review_seconds),
    }
    drift = [name for name, pair in durations.items() if _has_duration_drift(*pair)]
    baseline_proportions = baseline.get_proportions(finding_names)
    for name, proportion in sample.get_proportions(finding_names).items():
        if _has_proportion_drift(*proportion, *baseline_proportions.get(name, (0, 0))):
            drift.append(name)
    return drift


def _has_proportion_drift(count: int, total: int, baseline_count: int, baseline_total: int) -> bool:
    """Compare two proportions by the likelihood-ratio test, which also holds for rare findings."""
    if min(total, baseline_total) < MIN_DRIFT_SAMPLE_SIZE:
        return False
    pooled_rate = (count + baseline_count) / (total + baseline_total)
    cells = (
        (count, total * pooled_rate),
        (total - count, total * (1 - pooled_rate)),
        (baseline_count, baseline_total * pooled_rate),
        (baseline_total - baseline_count, baseline_total * (1 - pooled_rate)),
    )
    deviance = 2 * sum(observed * math.log(observed / expected) for observed, expected in cells if observed)
    return deviance > DRIFT_Z_SCORE**2


def _has_duration_drift(durations: Sequence[float], baseline_durations: Sequence[float]) -> bool:
    """Compare two samples by Mood's median test."""
    if not durations or not baseline_durations:
        return False
    smaller, larger = sorted(map(statistics.median, (durations, baseline_durations)))
    pooled_median = statistics.median([*durations, *baseline_durations])
    return larger > MIN_DRIFT_RATIO * smaller and _has_proportion_drift(
        sum(duration > pooled_median for duration in durations),
        len(durations),
        sum(duration > pooled_median for duration in baseline_durations),
        len(baseline_durations),
    )


def _has_volume_drift(volume: int, baseline_volume: float) -> bool:
    """Compare two Poisson counts after the square-root transform, which gives each a variance of 1/4."""
    smaller, larger = sorted((volume, baseline_volume))
    z_score = 2 * (math.sqrt(larger) - math.sqrt(smaller)) / math.sqrt(1 + 1 / BASELINE_WEEK_COUNT)
    return larger > MIN_DRIFT_RATIO * smaller and z_score > DRIFT_Z_SCORE
