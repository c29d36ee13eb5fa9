// The menu of the same patient's other chest studies.

import { getJson, getStudyPath } from "../common/api.js";
import { createElement, findElement, reportErrors } from "../common/dom.js";
import { formatStudyDate, joinParts, summarizeText } from "../common/format.js";
import { getComparedStudyId, showPrior } from "./viewer.js";

const menu = findElement("#priors");
let study = null;
let loadedKey = null;
let priors = [];

/** Load the priors of `newStudy`, unless they are loaded for this version. Null clears them. */
export async function showPriors(newStudy) {
  study = newStudy;
  const key = study?.kind === "chest" ? `${study.id} ${study.version}` : null;
  if (key === loadedKey) return;
  loadedKey = key;
  renderPriors([]);
  if (!key) return;
  try {
    const { studies } = await getJson(`${getStudyPath(study.id)}/priors`);
    if (key !== loadedKey) return;
    renderPriors(studies);
    // A corrected patient ID can make the compared study another patient's.
    if (!studies.some(({ id }) => id === getComparedStudyId())) showPrior(null);
  } catch (error) {
    if (key === loadedKey && !error.status) loadedKey = null; // a network error: the next poll retries
  }
}

const compareWith = reportErrors(async (priorId) => {
  const key = loadedKey;
  const prior = await getJson(getStudyPath(priorId)); // records the view in the audit trail
  if (key === loadedKey) showPrior(prior);
});

const isLater = (other) => other.date + other.time > study.date + study.time;

/** Compare with the latest earlier study, or close the comparison. */
export function toggleComparison() {
  if (getComparedStudyId()) showPrior(null);
  else if (priors.length) compareWith((priors.find((other) => !isLater(other)) ?? priors[0]).id);
}

function renderPriors(studies) {
  priors = studies;
  menu.hidden = priors.length === 0;
  findElement("summary", menu).textContent = `Compare (${priors.length})`;
  findElement("div", menu).replaceChildren(...priors.map((other) =>
    createElement(
      "button",
      { onclick: () => compareWith(other.id) },
      joinParts(formatStudyDate(other) || "No date", isLater(other) && "later than this study", other.description),
      createElement("small", {}, other.review ? summarizeText(other.review.text) : "Not reviewed"),
    )));
}
