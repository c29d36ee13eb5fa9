// One modal form, used for confirmations and short inputs.

import { createElement, findElement } from "./dom.js";

const dialog = findElement("#form-dialog");
const form = findElement("form", dialog);
const content = findElement(".dialog-content", dialog);
const errorLine = findElement(".error", dialog);
const cancelButton = findElement(".actions [type=button]", dialog);
const submitButton = findElement(".primary", dialog);
let cancelDialog = null;

/**
 * Show the dialog, and resolve to whether it was submitted.
 * `onSubmit` receives the form's values. If it throws, its message is shown and the dialog stays open.
 */
export function showDialog({ title, children = [], submitLabel, onSubmit = () => {}, canCancel = true }) {
  closeDialog();
  findElement("h2", dialog).textContent = title;
  content.replaceChildren(...children.filter(Boolean));
  errorLine.textContent = "";
  submitButton.textContent = submitLabel;
  cancelButton.hidden = !canCancel;
  dialog.showModal();
  (findElement("input", content) ?? submitButton).focus();
  return new Promise((resolve) => {
    const finish = (isSubmitted) => {
      cancelDialog = null;
      dialog.close();
      content.replaceChildren();
      resolve(isSubmitted);
    };
    cancelDialog = () => finish(false);
    form.onsubmit = async (event) => {
      event.preventDefault();
      submitButton.disabled = true;
      try {
        await onSubmit(Object.fromEntries(new FormData(form)));
        finish(true);
      } catch (error) {
        errorLine.textContent = error.message;
      }
      submitButton.disabled = false;
    };
  });
}

export const closeDialog = () => cancelDialog?.();

export function confirmAction(title, text, submitLabel) {
  return showDialog({ title, children: [createElement("p", {}, text)], submitLabel });
}

export const createField = (label, properties) => createElement("label", {}, label, createElement("input", properties));

export function createNewPasswordField(name) {
  const properties = { name, type: "password", required: true, minLength: 8, autocomplete: "new-password" };
  return createField("New password", properties);
}

cancelButton.onclick = closeDialog;
dialog.oncancel = closeDialog;
dialog.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  // Auto-repeat of the key that opened the dialog must not also submit it.
  if (event.repeat || event.ctrlKey || event.metaKey) event.preventDefault();
  if (!event.repeat && (event.ctrlKey || event.metaKey) && !submitButton.disabled) form.requestSubmit();
  event.stopPropagation();
};
