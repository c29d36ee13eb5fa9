// The audit trail, with its filters and export.

import { downloadFile, getJson } from "../common/api.js";
import {
  clearElement, createElement, findElement, readForm, renderIfChanged, reportErrors, watchFilters,
} from "../common/dom.js";
import { Pager } from "../common/pager.js";

const PAGE_SIZE = 100;
const form = findElement("#audit-filters");
const tableBody = findElement("#audit tbody");
const pager = new Pager(findElement("#audit .pager"), PAGE_SIZE, reportErrors(refreshAudit));
let latestRequest = 0;

export const clearAudit = () => clearElement(tableBody);

/** Return the filters, with the two dates converted from inclusive local days to UTC times. */
function readFilters() {
  const filters = readForm(form);
  if (filters.since) filters.since = new Date(`${filters.since}T00:00:00`).toISOString();
  if (filters.until) filters.until = new Date(`${filters.until}T23:59:59.999`).toISOString();
  return filters;
}

export async function refreshAudit() {
  const request = ++latestRequest;
  const query = new URLSearchParams({ ...readFilters(), limit: PAGE_SIZE, offset: pager.offset });
  const { events, total, actions } = await getJson(`api/audit?${query}`);
  if (request !== latestRequest) return;
  const actionSelect = form.elements.action;
  if (actionSelect.length === 1) actionSelect.append(...actions.map((action) => createElement("option", {}, action)));
  renderIfChanged(tableBody, events, () => events.map(createEventRow));
  pager.render(total, "event", "events");
}

function createEventRow({ time, user, role, action, outcome, study, address, detail }) {
  const cells = [
    [new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })],
    [user, role && createElement("small", {}, ` ${role}`)],
    [action],
    [createElement("span", { className: outcome === "ok" ? "" : "error" }, outcome)],
    [study && createElement("a", { href: `#${study}`, className: "study-link", title: study }, study)],
    [address],
    [detail],
  ];
  return createElement("tr", {}, ...cells.map((children) => createElement("td", {}, ...children)));
}

watchFilters(form, reportErrors(() => {
  pager.offset = 0;
  return refreshAudit();
}));
findElement("#audit-export").onclick = reportErrors(() =>
  downloadFile(`api/audit.csv?${new URLSearchParams(readFilters())}`, "audit.csv"));
