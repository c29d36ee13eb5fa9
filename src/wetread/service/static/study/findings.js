// The model's findings or concepts, with the reviewer's code and verdict for each finding.

import { createElement, findElement, renderIfChanged } from "../common/dom.js";
import { formatProbability, joinParts } from "../common/format.js";
import { isPositive, listFindings, NO_FINDING } from "../common/studies.js";
import { createCodeSelect } from "./codes.js";
import { renderViewer, toggleHeatmap } from "./viewer.js";

const STATE_ORDER = ["present", "uncertain", "indeterminate", "absent", "not assessed"];
const container = findElement("#finding-rows");
let expandedStudyId = null; // the study whose list of remaining findings is open
let findingNames = [];

export function initializeFindings(about) {
  findingNames = [...about.findings, ...about.other_findings];
}

/**
 * Render the rows. `review` has the current `codes` and `agreement`. `handlers` has `onCode(name, state)` and
 * `onVerdict(name, agrees)`, and is null if the user cannot edit.
 */
export function renderFindings(study, review, handlers) {
  const isFigure = study.kind === "figure";
  findElement("#model-results").hidden = !study.status;
  findElement("#findings-title").textContent = isFigure ? "Concepts" : "Findings";
  findElement("#model").textContent = study.model ? `Model ${study.model.name} ${study.model.version}` : "";
  const state = [study.id, study.version, review.codes, review.agreement, Boolean(handlers)];
  renderIfChanged(container, state, () =>
    isFigure ? study.concepts.map(createConceptRow) : createChestRows(study, review, handlers));
  renderViewer();
}

function createConceptRow({ cui, name, probability }) {
  return createElement(
    "div",
    { className: "finding concept" },
    createElement("span", { className: "finding-name" }, createElement("b", { title: name ?? cui }, name ?? cui)),
    createElement("small", { className: "model-state" }, joinParts(cui, formatProbability(probability))),
  );
}

function createChestRows(study, review, handlers) {
  const findings = listFindings(study);
  for (const name of new Set([...findingNames, ...Object.keys(review.codes)])) {
    const isListed = name === NO_FINDING || findings.some((finding) => finding.name === name);
    if (!isListed) findings.push({ name, state: "not assessed", probability: null });
  }
  findings.sort((first, second) =>
    STATE_ORDER.indexOf(first.state) - STATE_ORDER.indexOf(second.state) || second.probability - first.probability);
  const createRow = (finding) => createFindingRow(study, finding, review, handlers);
  const isProminent = ({ name, state }) => isPositive(state) || isPositive(review.codes[name]);
  const remaining = findings.filter((finding) => !isProminent(finding));
  const counts = STATE_ORDER.map((state) => {
    const count = remaining.filter((finding) => finding.state === state).length;
    return count && `${count} ${state}`;
  });
  const details = createElement(
    "details",
    { open: expandedStudyId === study.id, ontoggle: () => (expandedStudyId = details.open ? study.id : null) },
    createElement("summary", {}, joinParts(...counts)),
    ...remaining.map(createRow),
  );
  const ratio = study.measurements?.cardiothoracic_ratio;
  const ratioText = ratio && `Cardiothoracic ratio ${ratio.toFixed(2)}${study.view === "AP" ? " (AP view: magnified)" : ""}`;
  return [
    ...findings.filter(isProminent).map(createRow),
    ratioText && createElement("p", { className: "measurement" }, ratioText),
    remaining.length && details,
  ];
}

function createFindingRow(study, finding, { codes, agreement }, handlers) {
  const { name, state, probability, location } = finding;
  const qualifiers = [finding.multiplicity, finding.size, location?.side, location?.zone && `${location.zone} zone`];
  const label = [
    createElement("b", { title: name }, name),
    createElement("small", {}, qualifiers.filter(Boolean).join(" ")),
  ];
  const onclick = () => toggleHeatmap(name);
  const heatmapProperties = { type: "button", value: name, title: "Show the heat map (H)", onclick };
  const select = createCodeSelect(name, codes[name], (code) => handlers.onCode(name, code));
  select.disabled = !handlers;
  const createVerdictButton = (agrees) => {
    const ariaLabel = `${agrees ? "Agree" : "Disagree"} with the model on ${name}`;
    const properties = {
      type: "button",
      className: `verdict ${agrees ? "agree" : "disagree"}`,
      ariaLabel,
      title: ariaLabel,
      ariaPressed: agreement[name] === agrees,
      disabled: !handlers,
      onclick: () => handlers.onVerdict(name, agrees),
    };
    return createElement("button", properties, agrees ? "✓" : "✗");
  };
  const hasDecision = isPositive(state) || state === "absent";
  return createElement(
    "div",
    { className: `finding ${state.replace(" ", "-")}` },
    Object.hasOwn(study.heatmaps, name)
      ? createElement("button", { className: "finding-name", ...heatmapProperties }, ...label)
      : createElement("span", { className: "finding-name" }, ...label),
    createElement("small", { className: "model-state" }, `${state} ${formatProbability(probability)}`),
    select,
    hasDecision && createVerdictButton(true),
    hasDecision && createVerdictButton(false),
  );
}
