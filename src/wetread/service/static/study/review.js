// The report form. An unsaved edit is kept per study, with the study version that it started from.

import { getStudyPath, postJson } from "../common/api.js";
import { createField, showDialog } from "../common/dialog.js";
import {
  clearElement, createElement, findElement, findElements, renderIfChanged, showError, showToast, sleep,
} from "../common/dom.js";
import { formatStudyTitle, formatTime, joinParts } from "../common/format.js";
import { getUserName, hasPermission } from "../common/session.js";
import { isPositive, listFindings, unsavedEdits } from "../common/studies.js";
import { confirmCodes, createCodeSummary, getDraftCodes, setCode } from "./codes.js";
import { renderFindings } from "./findings.js";

const ACCEPT_COOLDOWN_MS = 800; // prevents a double click from accepting the next study unseen
const MAX_SEND_ATTEMPTS = 3;
const RETRY_DELAY_MS = 500;
const form = findElement("#review");
const acceptButton = findElement("#accept");
const unconfirmedRequests = new Map(); // review requests whose response was lost, by study ID
let study = null;
let displayedKey = null; // identifies the saved text that is in the text boxes
let firstSeenVersion = null; // the study's version when its first draft was shown
let isSubmitting = false;
let callbacks;

const formatField = (value) => (Array.isArray(value) ? value.join("; ") : value);
const formatText = (text) => Object.values(text).map(formatField).filter(Boolean).join("\n\n");
const getReviewerName = () => getUserName() ?? form.reviewer.value.trim();

function isEqual(first, second) {
  const serialize = (object) => JSON.stringify(Object.entries(object).sort());
  return serialize(first) === serialize(second);
}

/**
 * Of the callbacks, `onEdit` follows any change to `unsavedEdits`, `onSaved` receives the study after a
 * withdrawal, `onAccepted` receives it after a review, and `refresh` fetches it again.
 */
export function initializeReview(about, reviewCallbacks) {
  callbacks = reviewCallbacks;
  for (const textarea of findElements("textarea", form)) textarea.maxLength = about.max_text;
  form.reviewer.value = sessionStorage.reviewer ?? "";
  form.reviewer.hidden = form.reviewer.disabled = Boolean(getUserName());
}

export const focusReport = () => form[study.kind === "chest" ? "findings" : "caption"].focus();

function getDraft() {
  const text = study.kind === "figure"
    ? { caption: study.caption ?? "", concepts: study.concepts.map(({ cui }) => cui) }
    : (study.report ?? { findings: "", impression: "" });
  return { text, codes: getDraftCodes(study), agreement: {} };
}

/** Return the standing review, or else the model's draft, as `{ text, codes, agreement }`. */
function getSaved() {
  const { review } = study;
  return review ? { text: review.text, codes: review.codes ?? {}, agreement: review.agreement ?? {} } : getDraft();
}

const getCurrent = () => unsavedEdits.get(study.id) ?? { version: study.version, ...getSaved() };

/** Return the content that changed on the server during an edit. */
const getRemote = () => (study.stage === "reviewed" ? getSaved() : getDraft());

function readTextBoxes() {
  if (study.kind === "chest") return { findings: form.findings.value, impression: form.impression.value };
  const concepts = form.concepts.value.split(";").map((cui) => cui.trim());
  return { caption: form.caption.value, concepts: concepts.filter(Boolean) };
}

function fillTextBoxes(text) {
  for (const [name, value] of Object.entries(text)) form[name].value = formatField(value);
}

function updateEdit(changes) {
  const edit = { ...getCurrent(), ...changes };
  const saved = getSaved();
  const isUnchanged = ["text", "codes", "agreement"].every((key) => isEqual(edit[key], saved[key]));
  if (isUnchanged && edit.version === study.version) unsavedEdits.delete(study.id);
  else unsavedEdits.set(study.id, edit);
  callbacks.onEdit();
}

function replaceEdit({ text, codes, agreement }) {
  fillTextBoxes(text);
  updateEdit({ version: study.version, text, codes, agreement });
}

const findingHandlers = {
  onCode(name, state) {
    const { codes, agreement } = getCurrent();
    const { [name]: _, ...otherVerdicts } = agreement; // the service derives the verdict from the new code
    updateEdit({ codes: setCode(codes, name, state), agreement: otherVerdicts });
  },
  onVerdict(name, agrees) {
    const { codes, agreement } = getCurrent();
    const { state } = listFindings(study).find((finding) => finding.name === name);
    const oppositeState = isPositive(state) ? "absent" : "present";
    updateEdit({ codes: setCode(codes, name, agrees ? state : oppositeState), agreement: { ...agreement, [name]: agrees } });
  },
};

/** Return whether the study shows that a request with a lost response was saved, and if so drop its edit. */
export function reconcileLostResponse({ id, version, review }) {
  const request = unconfirmedRequests.get(id);
  if (!request || review?.version !== request.version || review.reviewer !== request.reviewer) return false;
  unconfirmedRequests.delete(id);
  const edit = unsavedEdits.get(id);
  if (edit === request.edit) unsavedEdits.delete(id);
  else if (edit) edit.version = version; // edited further since the request
  showToast("The review was saved after all.");
  return true;
}

/** Show the form for a study, or clear it if `newStudy` is null. */
export function showReview(newStudy) {
  if (newStudy?.id !== study?.id) findElement("#review-body").scrollTop = 0;
  if (newStudy?.id !== study?.id || !study?.status) firstSeenVersion = newStudy?.version;
  study = newStudy;
  if (!study) {
    displayedKey = null;
    fillTextBoxes({ findings: "", impression: "", caption: "", concepts: "" });
    for (const selector of ["#finding-rows", "#history div", "#code-summary"]) clearElement(findElement(selector));
    findElement("#conflict blockquote").textContent = "";
    return;
  }
  const current = getCurrent();
  const key = `${study.id} ${current.version}`;
  if (key !== displayedKey) fillTextBoxes(current.text);
  displayedKey = key;

  const isEdited = unsavedEdits.has(study.id);
  const canEdit = hasPermission("sign") && Boolean(study.status);
  const hasConflict = current.version !== study.version && study.stage !== "waiting";
  for (const label of findElements("label[data-kind]", form)) {
    label.hidden = label.dataset.kind !== study.kind;
    label.control.readOnly = !canEdit;
  }
  renderFindings(study, current, canEdit ? findingHandlers : null);
  renderConflict(hasConflict);
  renderStatus(isEdited);
  renderHistory();
  const summary = findElement("#code-summary");
  summary.hidden = study.kind !== "chest" || !study.status || hasConflict;
  renderIfChanged(summary, current.codes, () => createCodeSummary(current.codes));
  const isReviewed = study.stage === "reviewed";
  acceptButton.textContent = study.review ? "Amend" : "Accept";
  const isSignable = !study.patient_conflict && study.stage !== "waiting" && (isEdited || !isReviewed);
  acceptButton.disabled = !canEdit || !isSignable || isSubmitting || hasConflict;
  findElement("#revert").hidden = !isEdited;
  findElement("#withdraw").hidden = !study.review;
}

function renderConflict(hasConflict) {
  findElement("#conflict").hidden = !hasConflict;
  findElement("#conflict p").textContent = study.stage === "reviewed"
    ? `${study.review.reviewer} accepted this text while you were editing. Yours is not saved.`
    : "The study changed while you were editing. Your text is not saved. The draft now reads:";
  findElement("#conflict blockquote").textContent = hasConflict ? formatText(getRemote().text) : "";
}

function renderStatus(isEdited) {
  const status = findElement("#review-status");
  const { review } = study;
  status.className = review && !isEdited ? "accepted" : "";
  if (isEdited) status.textContent = "Edited, not saved";
  else if (review) status.textContent = joinParts(`Accepted by ${review.reviewer}`, formatTime(review.time));
  else status.textContent = study.status === "ok" ? "The model's draft, not reviewed" : "No draft";
  findElement("#unsaved").textContent = isEdited ? "Not saved" : "";
}

function describeReview({ reviewer, time, withdrawal, patient }) {
  const patientName = patient && joinParts(patient.display_name, patient.id);
  const isOtherPatient = patient && (patient.id !== study.patient.id || patient.name !== study.patient.name);
  return joinParts(
    reviewer,
    formatTime(time),
    isOtherPatient && `signed for ${patientName}`,
    withdrawal && `withdrawn by ${withdrawal.user}`,
    withdrawal?.reason,
  );
}

function renderHistory() {
  const draftText = getDraft().text;
  const entries = [["The model's draft", draftText]];
  if (study.review && formatText(study.review.draft) !== formatText(draftText)) {
    entries.push(["The draft that was reviewed", study.review.draft]);
  }
  entries.push(...study.earlier_reviews.toReversed().map((review) => [describeReview(review), review.text]));
  findElement("#history").hidden = !study.review && study.earlier_reviews.length === 0;
  findElement("#history summary").textContent =
    entries.length > 1 ? "The model's draft and earlier texts" : "The model's draft";
  renderIfChanged(findElement("#history div"), entries, () =>
    entries.flatMap(([heading, text]) => [
      entries.length > 1 && createElement("small", {}, heading),
      createElement("blockquote", {}, formatText(text) || "None"),
    ]));
}

/** Send a review. The service treats an identical request as the same review, so a lost response is retried. */
async function sendReview(studyId, body) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await postJson(`${getStudyPath(studyId)}/review`, body);
    } catch (error) {
      if (isDefiniteFailure(error) || attempt === MAX_SEND_ATTEMPTS) throw error;
      await sleep(RETRY_DELAY_MS);
    }
  }
}

/** A network error or a proxy's gateway error leaves it unknown whether the service saved the request. */
const isDefiniteFailure = (error) => Boolean(error.status) && error.status !== 502 && error.status !== 504;

async function submitReview() {
  const reviewedStudy = study;
  let edit = getCurrent();
  form.inert = true;
  // A draft that replaced the one that the reviewer opened is confirmed like an edit.
  if (study.kind === "chest" && (unsavedEdits.has(study.id) || study.version !== firstSeenVersion)) {
    const codes = await confirmCodes(study, getSaved(), edit);
    if (!codes) return false;
    const verdicts = Object.entries(edit.agreement).filter(([name]) => codes[name] === edit.codes[name]);
    edit = { ...edit, codes, agreement: Object.fromEntries(verdicts) };
  }
  const { version, text, codes, agreement } = edit;
  const reviewer = getReviewerName();
  const body = { version, reviewer, ...text, ...(reviewedStudy.kind === "chest" && { codes, agreement }) };
  let accepted;
  try {
    accepted = await sendReview(reviewedStudy.id, body);
  } catch (error) {
    if (error.status === 409 || !isDefiniteFailure(error) || unsavedEdits.has(reviewedStudy.id)) {
      unsavedEdits.set(reviewedStudy.id, edit);
    }
    if (!isDefiniteFailure(error)) {
      unconfirmedRequests.set(reviewedStudy.id, { version, reviewer, edit });
      showToast("The connection was lost while saving. Your text is kept until the service confirms it.");
    } else if (error.status !== 409) {
      showError(`Not saved: ${error.message}`);
    }
    return false;
  }
  unsavedEdits.delete(reviewedStudy.id);
  unconfirmedRequests.delete(reviewedStudy.id);
  await callbacks.onAccepted(accepted).catch((error) => showError(`Saved, but: ${error.message}`));
  return true;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (acceptButton.disabled) return;
  isSubmitting = acceptButton.disabled = true;
  const isAccepted = await submitReview().catch((error) => showError(`Not saved: ${error.message}`));
  form.inert = false;
  await Promise.all([callbacks.refresh(), sleep(isAccepted ? ACCEPT_COOLDOWN_MS : 0)]);
  isSubmitting = false;
  callbacks.onEdit();
};
form.oninput = ({ target }) => {
  if (target === form.reviewer) sessionStorage.reviewer = target.value;
  else if (target.matches("textarea, input")) updateEdit({ text: readTextBoxes() });
};
findElement("#revert").onclick = () => replaceEdit(getSaved());
findElement("#use-remote").onclick = () => replaceEdit(getRemote());
findElement("#keep-local").onclick = () => replaceEdit(getCurrent());
findElement("#withdraw").onclick = () => {
  const { id, version } = study;
  showDialog({
    title: `Withdraw the review for ${formatStudyTitle(study)}`,
    children: [
      createElement("p", {}, "The study returns to the open list. The withdrawn text stays in its history."),
      !getUserName() && createField("Your name", { name: "reviewer", required: true, value: getReviewerName() }),
      createField("Reason", { name: "reason", maxLength: 200 }),
    ],
    submitLabel: "Withdraw",
    onSubmit: async (values) => callbacks.onSaved(await postJson(`${getStudyPath(id)}/withdrawal`, { version, ...values })),
  });
};
addEventListener("beforeunload", (event) => {
  if (unsavedEdits.size) event.preventDefault();
});
