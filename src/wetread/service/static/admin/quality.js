// Weekly quality metrics, with the weeks that drift from the baseline marked.

import { getJson } from "../common/api.js";
import { clearElement, createElement, findElement, renderIfChanged, reportErrors } from "../common/dom.js";
import { createChart } from "./chart.js";

const formatNumber = (value) => value.toLocaleString([], { maximumFractionDigits: value < 10 ? 1 : 0 });
const COUNT = { minimumLimit: 2, format: formatNumber };
const RATE = { minimumLimit: 0.02, format: (value) => `${formatNumber(100 * value)}%` };
const SECONDS = { minimumLimit: 2, format: (value) => `${formatNumber(value)} s` };
const MINUTES = { minimumLimit: 2, divisor: 60, format: (value) => `${formatNumber(value)} min` };

const SERVICE_METRICS = [
  { key: "volume", title: "Studies", unit: COUNT },
  { key: "median_draft_seconds", title: "Median time to a draft", unit: SECONDS },
  { key: "median_urgent_review_seconds", title: "Median time to review, urgent studies", unit: MINUTES },
  { key: "refusal_rate", title: "Refused studies", unit: RATE },
  { key: "disagreement_rate", title: "Disagreement with the model", unit: RATE },
];
const FINDING_GROUPS = [
  { group: "finding_rates", heading: "Rate of each finding", prefix: "Rate of", missingValue: 0 },
  { group: "disagreement_rates", heading: "Disagreement on each finding", prefix: "Disagreement on", missingValue: null },
];
const content = findElement("#quality-content");
const weekSelect = findElement("#quality-weeks");

export const clearQuality = () => clearElement(content);

export async function refreshQuality() {
  const quality = await getJson(`api/quality?weeks=${weekSelect.value}`);
  renderIfChanged(content, quality, () => createSections(quality));
}

function createSections({ baseline, weeks }) {
  if (!weeks.some(({ volume }) => volume)) return [createElement("p", {}, "No chest studies were read in this period.")];
  const sections = [{ heading: "Service", metrics: SERVICE_METRICS }];
  for (const { group, heading, prefix, missingValue } of FINDING_GROUPS) {
    const names = [...new Set(weeks.flatMap((week) => Object.keys(week[group])))].sort();
    const metrics = names.map((name) => (
      { key: name, group, missingValue, title: name, fullTitle: `${prefix} ${name}`, unit: RATE }
    ));
    if (metrics.length) sections.push({ heading, metrics });
  }
  const getValue = (period, { key, group, missingValue, unit }) => {
    if (!period || (group && !period.volume)) return null;
    const value = group ? (period[group][key] ?? missingValue) : period[key];
    return value === null ? null : value / (unit.divisor ?? 1);
  };
  const hasDrift = (week, { key, group }) => week.drift.includes(group ? `${group}.${key}` : key);
  // The current week may have too few studies to show a drift that continues.
  const hasRecentDrift = (metric) => weeks.slice(-2).some((week) => hasDrift(week, metric));
  const createMetricChart = (metric) => {
    const points = weeks.map((week) => (
      { start: week.start, value: getValue(week, metric), hasDrift: hasDrift(week, metric) }
    ));
    const chart = createChart(metric.title, points, getValue(baseline, metric), metric.unit);
    chart.classList.toggle("has-drift", hasRecentDrift(metric));
    return chart;
  };

  const drifted = sections.flatMap(({ metrics }) => metrics).filter(hasRecentDrift);
  const driftText = drifted.map(({ title, fullTitle }) => fullTitle ?? title).join("; ");
  const legend = baseline
    ? `The dashed line is the baseline: the four weeks from ${baseline.start}. A diamond marks a week that drifts from it.`
    : "Drift is marked once the first four weeks have set a baseline.";
  return [
    driftText && createElement("p", { className: "alert" }, `Drift this week or last: ${driftText}.`),
    createElement("p", { className: "legend" }, `${legend} The current week is incomplete.`),
    ...sections.flatMap(({ heading, metrics }) => [
      createElement("h2", {}, heading),
      createElement("div", { className: "charts" }, ...metrics.map(createMetricChart)),
    ]),
  ];
}

weekSelect.onchange = reportErrors(refreshQuality);
