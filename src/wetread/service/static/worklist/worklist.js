// The list of studies, with its filters and pages.

import { getJson } from "../common/api.js";
import {
  clearElement, createElement, findElement, findElements, readForm, renderIfChanged, watchFilters,
} from "../common/dom.js";
import {
  formatCount, formatElapsedTime, formatPatientDetails, formatStudyDate, formatStudyTitle, formatTime, joinParts,
  summarizeText,
} from "../common/format.js";
import { Pager } from "../common/pager.js";
import { createBadge, getTriageClass, hasFailed, isPositive, listFindings, unsavedEdits } from "../common/studies.js";

const PAGE_SIZE = 50;
const MAX_CHIPS = 4;
const form = findElement("#filters");
const rows = findElement("#rows");
let pager;
let page = null;
let severityOrder = [];
let latestRequest = 0;
let selectedId = null;
let selectedIndex = -1; // the open study's row, or its last row if it has left the list

/** `refresh` fetches the worklist again. */
export function initializeWorklist(about, refresh) {
  severityOrder = [...about.findings, ...about.other_findings];
  form.finding.append(...severityOrder.toSorted().map((name) => createElement("option", {}, name)));
  pager = new Pager(findElement("#worklist .pager"), PAGE_SIZE, async () => {
    await refresh();
    rows.scrollTop = 0;
  });
  watchFilters(form, () => {
    pager.offset = 0;
    selectedIndex = -1;
    refresh();
  });
}

export async function refreshWorklist(options) {
  const request = ++latestRequest;
  const { hours, ...filters } = readForm(form);
  if (hours) filters.since = new Date(Date.now() - hours * 3_600_000).toISOString();
  const query = new URLSearchParams({ ...filters, limit: PAGE_SIZE, offset: pager.offset });
  const response = await getJson(`api/studies?${query}`, options);
  if (request !== latestRequest) return;
  if (pager.offset > 0 && pager.offset >= response.total) {
    pager.offset = Math.max(0, Math.ceil(response.total / PAGE_SIZE) - 1) * PAGE_SIZE;
    return refreshWorklist(options);
  }
  page = response;
  renderWorklist();
}

export function clearWorklist() {
  page = null;
  clearElement(rows);
}

export function selectRow(studyId) {
  selectedId = studyId;
  selectedIndex = -1;
  markSelectedRow();
  findElement("[aria-current]", rows)?.scrollIntoView({ block: "nearest" });
}

/** Return the ID of the next (`direction` 1) or previous (-1) study, turning the page if necessary. */
export async function findAdjacentStudy(direction) {
  if (!page) return undefined;
  const isListed = page.studies.some(({ id }) => id === selectedId);
  const index = isListed || direction < 0 ? selectedIndex + direction : Math.max(selectedIndex, 0);
  if (index >= 0 && index < PAGE_SIZE) return page.studies[index]?.id;
  if (!pager.turnPage(direction)) return undefined;
  await refreshWorklist();
  return page.studies.at(direction < 0 ? -1 : 0)?.id;
}

/** Return the ID of the most urgent open study in the whole store, whatever the page and filters. */
export async function findMostUrgentStudy(excludedId) {
  const { study } = await getJson(`api/worklist/next?${new URLSearchParams({ exclude: excludedId })}`);
  pager.offset = 0;
  return study?.id;
}

export function renderWorklist() {
  if (!page) return;
  const { studies, total, counts } = page;
  const state = studies.map((study) => [study, formatElapsedTime(study.received), unsavedEdits.has(study.id)]);
  renderIfChanged(rows, state, () => studies.map(createRow));
  markSelectedRow();
  for (const element of findElements("[data-count]", form)) {
    const count = counts[element.dataset.count];
    const tab = element.closest("label");
    element.textContent = count.toLocaleString();
    element.classList.toggle("nonzero", count > 0);
    tab.hidden = tab.matches(".optional:not(:has(:checked))") && count === 0;
  }
  for (const filter of findElements(".secondary", form)) {
    filter.classList.toggle("active", Boolean((filter.control ?? filter).value));
  }
  document.title = counts.urgent ? `(${counts.urgent} urgent) wetread` : "wetread";
  const notes = [counts.waiting && `reading ${counts.waiting}`, unsavedEdits.size && `${unsavedEdits.size} unsaved`];
  pager.render(total, "study", "studies", joinParts(...notes));
  findElement("#empty").hidden = total > 0;
  [findElement("#empty h2").textContent, findElement("#empty p").textContent] = getEmptyMessage(counts);
}

function getEmptyMessage(counts) {
  if (!counts.all) return ["No studies yet", "Drop DICOM files, images or a folder anywhere on this page."];
  if (!counts.open && form.show.value === "open") return ["All reviewed", "New studies appear here as they arrive."];
  return ["Nothing matches", "Try fewer words, other filters, or All."];
}

function markSelectedRow() {
  page?.studies.forEach(({ id }, index) => {
    rows.children[index].ariaCurrent = id === selectedId ? "true" : null;
    if (id === selectedId) selectedIndex = index;
  });
}

function createRow(study) {
  const createCell = (className, title, subtitle) =>
    createElement("span", { className }, createElement("b", { dir: "auto" }, title), createElement("small", {}, subtitle));
  const imageCount = formatCount(study.images.length, "image");
  return createElement(
    "a",
    { className: `row ${getTriageClass(study)}`, href: `#${study.id}` },
    createBadge(study),
    createCell("patient", formatStudyTitle(study), joinParts(formatPatientDetails(study), study.location)),
    createElement(
      "span",
      { className: "summary" },
      unsavedEdits.has(study.id) && createChip("Unsaved text", "unsaved"),
      ...createSummary(study),
      ...study.deliveries.filter(hasFailed).map(createDeliveryChip),
    ),
    createCell("exam", study.description, joinParts(formatStudyDate(study), study.accession, imageCount)),
    createElement("time", { className: "received", title: formatTime(study.received) }, formatElapsedTime(study.received)),
  );
}

const createChip = (text, className, title = "") => createElement("span", { className: `chip ${className}`, title }, text);
const createLine = (text, className = "") => createElement("span", { className: `line ${className}`, title: text }, text);

function createDeliveryChip({ destination, state, error }) {
  return createChip(`${state === "refused" ? "Refused by" : "Not delivered to"} ${destination}`, "flag", error);
}

function createSummary(study) {
  if (study.stage === "reviewed") return [createLine(joinParts(study.review.reviewer, summarizeText(study.review.text)))];
  if (study.set_aside) return [createLine(study.set_aside)];
  const findings = sortBySeverity(listFindings(study).filter(({ state }) => isPositive(state)));
  const children = [
    ...study.flags.map((flag) => createLine(flag, "flag")),
    ...findings.slice(0, MAX_CHIPS).map(({ name, state }) => createChip(state === "present" ? name : `${name}?`, state)),
  ];
  if (findings.length > MAX_CHIPS) children.push(createChip(`+${findings.length - MAX_CHIPS}`, "more"));
  if (children.length) return children;
  return [createLine(study.stage === "waiting" ? "Waiting to be read" : (study.caption ?? summarizeText(study.report)))];
}

/** Sort so that the finding that makes a study urgent is never among those that `MAX_CHIPS` cuts off. */
function sortBySeverity(findings) {
  const getRank = ({ name }) => (severityOrder.includes(name) ? severityOrder.indexOf(name) : severityOrder.length);
  return findings.toSorted((first, second) => getRank(first) - getRank(second));
}
