// Properties of a study that both the worklist and the study view show, and each study's unsaved edit.

import { createElement } from "./dom.js";

export const NO_FINDING = "No Finding";

/** Unsaved edits by study ID: `{ version, text, codes, agreement }`, where `version` is the one edited. */
export const unsavedEdits = new Map();

export const isPositive = (state) => state === "present" || state === "uncertain";

/** Return the model's findings as `{ name, state, probability, location }`, without "No Finding". */
export function listFindings(study) {
  return Object.entries({ ...study.findings, ...study.other_findings })
    .filter(([name]) => name !== NO_FINDING)
    .map(([name, finding]) => ({ name, ...finding }));
}

export function getTriageClass(study) {
  if (study.stage === "reviewed") return unsavedEdits.has(study.id) ? "unsaved" : "reviewed";
  if (study.set_aside) return "set-aside";
  if (study.level === "urgent") return "urgent";
  if (study.flags.length) return "flagged";
  if (study.stage === "waiting" && study.level !== "soon") return "waiting";
  return study.level ?? "figure";
}

export function createBadge(study) {
  const triageClass = getTriageClass(study);
  return createElement("span", { className: `badge ${triageClass}` }, triageClass.replace("-", " "));
}

export const hasFailed = (delivery) => delivery.state !== "delivered" && Boolean(delivery.error);
