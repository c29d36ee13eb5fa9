// Coded findings: the states that a review signs into its DICOM SR, FHIR and HL7 documents.
// Codes are an object of "present", "uncertain" or "absent" by finding. A missing key means not coded.

import { postJson } from "../common/api.js";
import { showDialog } from "../common/dialog.js";
import { createElement } from "../common/dom.js";
import { formatStudyTitle } from "../common/format.js";
import { isPositive, listFindings, NO_FINDING } from "../common/studies.js";

const CODE_STATES = ["present", "uncertain", "absent"];
const WORD_PREFIX_PATTERN = /^\p{L}{4,5}/u;
let subtypes = new Map(); // the more specific findings that imply each finding

export function initializeCodes(about) {
  subtypes = new Map(Object.entries(about.subtypes));
}

/** Return the codes that agree with the model's draft. Its absent `other_findings` are not coded. */
export function getDraftCodes(study) {
  const findings = listFindings(study);
  const absent = findings.filter(({ name, state }) => state === "absent" && Object.hasOwn(study.findings, name));
  let codes = {};
  for (const { name, state } of [...absent, ...findings.filter((finding) => isPositive(finding.state))]) {
    codes = setCode(codes, name, state);
  }
  return study.findings[NO_FINDING]?.state === "present" ? { [NO_FINDING]: "present", ...codes } : codes;
}

/** Return `codes` with the finding `name` set to `state`, and without the codes that would contradict it. */
export function setCode(codes, name, state) {
  const updated = { ...codes, [name]: state };
  if (!state) delete updated[name];
  for (const other of Object.keys(codes)) {
    if (state === "absent" && isPositive(codes[other]) && isSubtype(other, name)) delete updated[other];
    if (isPositive(state) && codes[other] === "absent" && isSubtype(name, other)) delete updated[other];
  }
  if (name !== NO_FINDING && isPositive(state)) delete updated[NO_FINDING];
  return updated;
}

function isSubtype(name, parent) {
  return subtypes.get(parent)?.some((child) => child === name || isSubtype(name, child)) ?? false;
}

export function createCodeSelect(name, state, onChange) {
  const states = name === NO_FINDING ? ["present"] : CODE_STATES;
  const select = createElement(
    "select",
    { ariaLabel: `Code for ${name}`, className: "code", onchange: () => onChange(select.value) },
    ...states.map((value) => createElement("option", { value }, value)),
    createElement("option", { value: "" }, "not coded"),
  );
  select.value = state ?? "";
  return select;
}

/** Return one paragraph's children that name every code. */
export function createCodeSummary(codes) {
  const groups = CODE_STATES.flatMap((state) => {
    const names = Object.keys(codes).filter((name) => codes[name] === state);
    return names.length ? [createElement("b", { className: state }, ` ${state}: `), `${names.join(", ")}.`] : [];
  });
  return groups.length ? ["Coded as", ...groups] : ["No findings are coded."];
}

async function labelText({ findings, impression }) {
  const sections = [findings, impression].filter((text) => text.trim());
  const results = await Promise.all(sections.map((text) => postJson("api/label", { text })));
  const states = {};
  for (const [name, { state }] of results.flatMap(({ labels }) => Object.entries(labels))) {
    if (!CODE_STATES.includes(state)) continue;
    // Where the two sections disagree, the more positive state counts.
    if (!states[name] || CODE_STATES.indexOf(state) < CODE_STATES.indexOf(states[name])) states[name] = state;
  }
  if (!results.every(({ labels }) => labels[NO_FINDING])) delete states[NO_FINDING];
  return states;
}

/** Return whether `text` has the prefix of a word of `name`: a fallback for findings unknown to the labeler. */
function mentionsFinding(text, name) {
  const content = `${text.findings} ${text.impression}`.toLowerCase();
  const prefixes = name.toLowerCase().split(" ").map((word) => word.match(WORD_PREFIX_PATTERN)?.[0]);
  return prefixes.some((prefix) => prefix && content.includes(prefix));
}

/** Return `edit.codes`, updated where the edit changed what the text says, unless the reviewer set the code. */
function suggestCodes(saved, edit, savedLabels, editedLabels) {
  let codes = edit.codes;
  for (const name of new Set([NO_FINDING, ...Object.keys(codes), ...Object.keys(editedLabels)])) {
    if (edit.codes[name] !== saved.codes[name]) continue;
    if (editedLabels[name] !== savedLabels[name]) {
      codes = setCode(codes, name, editedLabels[name]);
    } else if (isPositive(codes[name]) && !editedLabels[name] && name !== NO_FINDING) {
      const wasDeleted = mentionsFinding(saved.text, name) && !mentionsFinding(edit.text, name);
      const becameNormal = editedLabels[NO_FINDING] && !savedLabels[NO_FINDING] && !mentionsFinding(edit.text, name);
      if (wasDeleted || becameNormal) codes = setCode(codes, name, null);
    }
  }
  return codes;
}

/** Show the edited text beside its codes. Resolve to the codes that the reviewer confirmed, or to null. */
export async function confirmCodes(study, saved, edit) {
  const [savedLabels, editedLabels] = await Promise.all([labelText(saved.text), labelText(edit.text)]);
  let codes = suggestCodes(saved, edit, savedLabels, editedLabels);

  const getNote = (name) => {
    const label = editedLabels[name];
    if (label && isPositive(label) !== isPositive(codes[name])) return `the text seems to say ${label}`;
    return codes[name] === saved.codes[name] ? "" : `was ${saved.codes[name] ?? "not coded"}`;
  };
  const needsAttention = (name) => Boolean(getNote(name)) || isPositive(codes[name]);
  const names = [...new Set([...Object.keys(codes), ...Object.keys(saved.codes), ...Object.keys(editedLabels)])];
  const rows = [...names.filter(needsAttention), ...names.filter((name) => !needsAttention(name))].map((name) => {
    const note = createElement("small");
    const select = createCodeSelect(name, codes[name], (state) => {
      codes = setCode(codes, name, state);
      updateRows();
    });
    return { name, note, select, element: createElement("label", {}, createElement("span", {}, name, note), select) };
  });
  const updateRows = () => {
    for (const { name, note, select } of rows) {
      note.textContent = getNote(name);
      select.value = codes[name] ?? "";
    }
  };
  updateRows();

  const isConfirmed = await showDialog({
    title: `Confirm the coded findings for ${formatStudyTitle(study)}`,
    children: [
      createElement("blockquote", {}, [edit.text.findings, edit.text.impression].filter(Boolean).join("\n\n")),
      createElement("div", { className: "code-grid" }, ...rows.map(({ element }) => element)),
      rows.length === 0 && createElement("p", {}, "No findings are coded."),
    ],
    submitLabel: "Confirm and sign",
  });
  return isConfirmed ? codes : null;
}
