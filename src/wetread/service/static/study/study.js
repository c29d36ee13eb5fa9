// The open study: its header, alerts and menu. It passes the study on to the viewer and the report form.

import { downloadFile, getJson, getStudyPath, postJson, sendRequest } from "../common/api.js";
import { confirmAction } from "../common/dialog.js";
import {
  clearElement, createElement, findElement, findElements, renderIfChanged, reportErrors, showError, showToast,
} from "../common/dom.js";
import { formatCount, formatPatientDetails, formatStudyDate, formatStudyTitle, joinParts } from "../common/format.js";
import { hasPermission } from "../common/session.js";
import { createBadge, hasFailed, unsavedEdits } from "../common/studies.js";
import { showPriors } from "./priors.js";
import { reconcileLostResponse, showReview } from "./review.js";
import { getImageIndex, showImages } from "./viewer.js";

let studyId = null;
let study = null;
let hasChanged = false; // whether someone else changed the study after it was opened

export const isStudyOpen = () => study !== null;

/** Open the study with this ID, or close the view if it is null. */
export function openStudy(newStudyId) {
  studyId = newStudyId;
  showStudy(null);
  return refreshStudy();
}

export async function refreshStudy(options) {
  const requestedId = studyId;
  if (!requestedId) return;
  try {
    const response = await getJson(getStudyPath(requestedId), options);
    const isStale = study?.version > response.version;
    if (!isStale) showStudy(response);
  } catch (error) {
    if (error.status !== 404) throw error;
    if (requestedId !== studyId) return;
    showError("That study is not in the worklist. It may have been deleted.");
    unsavedEdits.delete(studyId);
    location.hash = "";
  }
}

/** Show a study from the service, unless another has been opened since. Null clears the view. */
export function showStudy(newStudy, { isOwnChange = false } = {}) {
  if (newStudy && newStudy.id !== studyId) return;
  const isReconciled = newStudy && reconcileLostResponse(newStudy);
  if (!newStudy || !study?.status || isOwnChange || isReconciled) hasChanged = false;
  else hasChanged ||= newStudy.version !== study.version;
  study = newStudy;
  document.body.classList.toggle("study-open", Boolean(studyId));
  findElement("#study").hidden = !studyId;
  findElement("#study").classList.toggle("loading", !study);
  showImages(study);
  showPriors(study);
  renderStudy();
}

export function renderStudy() {
  showReview(study);
  if (!study) {
    for (const selector of ["#name", "#facts", "#clinical-context"]) findElement(selector).textContent = "";
    clearElement(findElement("#alerts"));
    return;
  }
  findElement("#name").textContent = formatStudyTitle(study);
  findElement("#facts").textContent =
    joinParts(formatPatientDetails(study), formatStudyDate(study), study.description, study.accession);
  findElement("#clinical-context").textContent = joinParts(
    study.indication && `Indication: ${study.indication}`,
    study.location && `Location: ${study.location}`,
  );
  findElement("#badge").replaceChildren(createBadge(study));
  for (const button of findElements("[data-document]")) button.hidden = study.kind !== "chest" || !study.status;
  findElement("#remove-image").hidden = study.images.length < 2;
  renderAlerts();
}

function renderAlerts() {
  const messages = [...study.flags];
  if (study.set_aside) messages.push(`Set aside: ${study.set_aside}`);
  for (const warning of study.warnings) {
    if (!messages.some((message) => message.includes(warning))) messages.push(warning);
  }
  if (study.stage === "waiting") messages.push(study.status ? "A new image is waiting to be read." : "Waiting to be read.");
  else if (hasChanged) messages.push("This study has changed since you opened it.");
  renderIfChanged(findElement("#alerts"), [messages, study.deliveries], () => [
    ...messages.map((message) => createElement("p", { className: "alert" }, message)),
    ...study.deliveries.map(createDeliveryLine),
  ]);
}

function createDeliveryLine(delivery) {
  const { destination, state, error, attempts } = delivery;
  const status = { pending: "Waiting to be sent to", delivered: "Delivered to", refused: "Refused by" }[state] ?? state;
  if (!hasFailed(delivery)) return createElement("p", { className: "delivery" }, `${status} ${destination}`);
  return createElement(
    "p",
    { className: "delivery alert" },
    createElement("span", {}, joinParts(`${status} ${destination}`, error, formatCount(attempts, "attempt"))),
    hasPermission("upload") && createElement("button", { type: "button", onclick: retryDeliveries }, "Send again"),
  );
}

const retryDeliveries = reportErrors(async () => showStudy(await postJson(`${getStudyPath(studyId)}/delivery`)));

for (const button of findElements("[data-document]")) {
  const { document: format, extension } = button.dataset;
  button.onclick = reportErrors(async () => {
    const { id } = study;
    if (unsavedEdits.has(id)) {
      const content = study.review ? "the last accepted text" : "the model's draft";
      const text = `The document will have ${content}, without your edits.`;
      if (!(await confirmAction("Your edits are not saved", text, "Continue without them"))) return;
    }
    await downloadFile(`${getStudyPath(id)}/${format}`, extension && `${id}.${extension}`);
  });
}

findElement("#remove-image").onclick = reportErrors(async () => {
  const { id, version, images } = study;
  const index = getImageIndex();
  const text = `Image ${index + 1} (${images[index]}) is deleted, and the study is read again. This cannot be undone.`;
  if (!(await confirmAction("Remove this image?", text, "Remove"))) return;
  await sendRequest(`${getStudyPath(id)}/images/${index}?version=${version}`, { method: "DELETE" });
  await refreshStudy();
});

findElement("#delete").onclick = reportErrors(async () => {
  const { id } = study;
  const text = "Its images and reports are deleted too. This cannot be undone.";
  if (!(await confirmAction(`Delete the study of ${formatStudyTitle(study)}?`, text, "Delete"))) return;
  location.hash = "";
  await sendRequest(getStudyPath(id), { method: "DELETE" });
  unsavedEdits.delete(id);
  showToast("Deleted.");
});
