"""The service's Prometheus metrics. No label contains patient data."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wetread.service.storage.store import Store
from wetread.service.storage.studies.quality import compute_quality_report
from wetread.service.storage.study import DeliveryState
from wetread.service.workers.batcher import AnyReading

_QUALITY_FIGURES = {
    "volume": "Chest studies in a week",
    "median_draft_seconds": "Median time from arrival to the first draft",
    "median_urgent_review_seconds": "Median time from arrival to the first review of urgent studies",
    "refusal_rate": "Fraction of studies that were refused or unreadable",
    "disagreement_rate": "Fraction of reviewers' verdicts that disagree with the model",
}
_QUALITY_FIGURES_BY_FINDING = {
    "finding_rates": "Fraction of read studies in which the model suspects a finding",
    "disagreement_rates": "Fraction of reviewers' verdicts on a finding that disagree with the model",
}


class ServiceMetrics(Collector):
    """Counts requests and readings, and collects gauges from `store` on each scrape."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._registry = registry = CollectorRegistry()
        self.request_seconds = Histogram(
            "wetread_request_seconds", "HTTP requests", ["method", "route", "status"], registry=registry
        )
        self._readings = Counter("wetread_readings", "Studies read", ["model", "status"], registry=registry)
        self._batch_sizes = Histogram(
            "wetread_batch_studies", "Studies in a batch", buckets=(1, 2, 4, 8, 16), registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def record_batch(self, readings: Sequence[AnyReading]) -> None:
        """Count one batch and its `readings`."""
        self._batch_sizes.observe(len(readings))
        for reading in readings:
            self._readings.labels(reading.model.name, reading.status).inc()

    def render_text(self) -> bytes:
        """Return all metrics in the Prometheus text format."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the gauges that are computed from the store."""
        studies = GaugeMetricFamily("wetread_studies", "Stored studies; states overlap", labels=["state"])
        for state, count in self._store.worklist.count_studies().items():
            studies.add_metric([state], count)
        yield studies
        yield from self._collect_deliveries()
        yield from self._collect_quality()

    def _collect_deliveries(self) -> Iterator[GaugeMetricFamily]:
        counts = self._store.worklist.count_deliveries()
        totals = GaugeMetricFamily("wetread_deliveries", "Deliveries to all destinations", labels=["state"])
        for state in DeliveryState:
            totals.add_metric([state], sum(count for key, count in counts.items() if key[1] is state))
        yield totals
        details = GaugeMetricFamily(
            "wetread_destination_deliveries",
            "Deliveries to each destination",
            labels=["destination", "state"],
        )
        for labels, count in counts.items():
            details.add_metric(labels, count)
        yield details

    def _collect_quality(self) -> Iterator[GaugeMetricFamily]:
        report = compute_quality_report(self._store.database, week_count=2)
        if report.baseline is None:
            return
        periods = {"baseline": asdict(report.baseline)}
        periods.update(zip(("this_week", "last_week"), map(asdict, reversed(report.weeks)), strict=False))
        for name, description in _QUALITY_FIGURES.items():
            gauge = GaugeMetricFamily(f"wetread_quality_{name}", description, labels=["period"])
            for period, figures in periods.items():
                if figures[name] is not None:
                    gauge.add_metric([period], figures[name])
            yield gauge
        for name, description in _QUALITY_FIGURES_BY_FINDING.items():
            gauge = GaugeMetricFamily(f"wetread_quality_{name}", description, labels=["period", "finding"])
            for period, figures in periods.items():
                for finding, rate in figures[name].items():
                    gauge.add_metric([period, finding], rate)
            yield gauge
        drift = GaugeMetricFamily(
            "wetread_quality_drift",
            "1 for each figure that differs from the baseline",
            labels=["period", "figure"],
        )
        for period, figures in periods.items():
            for name in figures["drift"]:
                drift.add_metric([period, name], 1)
        yield drift
