// Signing in and out, and the current user's permissions.

import { getJson, postJson, sendRequest, setAuthenticator } from "./api.js";
import { closeDialog, createField, createNewPasswordField, showDialog } from "./dialog.js";
import { findElement, findElements, reportErrors } from "./dom.js";

const dialog = findElement("#sign-in");
const form = findElement("form", dialog);
const errorLine = findElement(".error", dialog);
const NO_SIGN_IN = { canSignIn: false };
let session = null;
let pendingSignIn = null;
let callbacks;

export const hasPermission = (permission) => session.permissions.includes(permission);

/** Return the account's name, or null if the service has no accounts. */
export const getUserName = () => session.name;

/**
 * Resolve once the user is signed in. Of the callbacks, `onExpired` must remove patient data from the page,
 * `onResumed` restores the page, `confirmSignOut` resolves to whether unsaved work may be discarded, and
 * `discardEdits` discards it.
 */
export async function startSession(sessionCallbacks) {
  callbacks = sessionCallbacks;
  setAuthenticator(() => (pendingSignIn ??= signIn().finally(() => (pendingSignIn = null))));
  await completeSingleSignOn();
  applySession(await getJson("api/session"));
}

/** Handle the redirect from the identity provider, which carries a one-time ticket or an error. */
async function completeSingleSignOn() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  if (!parameters.has("ticket") && !parameters.has("error")) return;
  const returnHash = sessionStorage.returnHash;
  history.replaceState(null, "", returnHash || location.pathname);
  delete sessionStorage.returnHash;
  if (returnHash === undefined) return; // this tab did not start the sign-on
  try {
    if (parameters.has("error")) throw new Error(parameters.get("error"));
    const ticket = parameters.get("ticket");
    sessionStorage.token = (await postJson("api/session", { ticket }, NO_SIGN_IN)).token;
  } catch (error) {
    errorLine.textContent = `Single sign-on failed: ${error.message}`;
  }
}

async function signIn() {
  document.body.classList.add("signed-out");
  closeDialog();
  callbacks.onExpired();
  if (session?.name) errorLine.textContent = "Your session has ended. Sign in again to continue.";
  const { mode, oidc } = await getJson("api/sign-in", NO_SIGN_IN);
  const hasAccounts = mode === "accounts";
  Object.assign(form.elements.accounts, { hidden: !hasAccounts, disabled: !hasAccounts });
  Object.assign(form.elements.shared, { hidden: hasAccounts, disabled: hasAccounts });
  findElement("#single-sign-on").hidden = !oidc;
  dialog.showModal();
  const newSession = await new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      submitCredentials(hasAccounts).then(resolve, (error) => (errorLine.textContent = error.message));
    };
  });
  if (session && session.name !== newSession.name) {
    // The interrupted requests and unsaved edits belong to the previous user, and must not be resumed.
    callbacks.discardEdits();
    location.reload();
    await new Promise(() => {});
  }
  form.reset();
  errorLine.textContent = "";
  dialog.close();
  const isResumed = session !== null;
  applySession(newSession);
  if (isResumed) callbacks.onResumed();
}

async function submitCredentials(hasAccounts) {
  const { name, password, token } = Object.fromEntries(new FormData(form));
  if (hasAccounts) sessionStorage.token = (await postJson("api/session", { name, password }, NO_SIGN_IN)).token;
  else sessionStorage.token = token.trim();
  return getJson("api/session", NO_SIGN_IN).catch((error) => {
    throw error.status === 401 ? new Error("That token was not accepted.") : error;
  });
}

function applySession(newSession) {
  session = newSession;
  document.body.classList.remove("signed-out");
  for (const element of findElements("[data-permission]")) {
    element.classList.toggle("forbidden", !hasPermission(element.dataset.permission));
  }
  findElement("#account").hidden = !session.name;
  findElement("#account-name").textContent = session.name;
  findElement("#account-role").textContent = `Role: ${session.role}`;
}

findElement("#single-sign-on").onclick = () => {
  sessionStorage.returnHash = location.hash;
};

findElement("#sign-out").onclick = reportErrors(async () => {
  if (!(await callbacks.confirmSignOut())) return;
  callbacks.discardEdits();
  try {
    await sendRequest("api/session", { method: "DELETE", ...NO_SIGN_IN });
  } finally {
    sessionStorage.clear();
    history.replaceState(null, "", location.pathname);
    location.reload();
  }
});

findElement("#change-password").onclick = () =>
  showDialog({
    title: "Change your password",
    children: [
      createField("Current password", { name: "current_password", type: "password", required: true }),
      createNewPasswordField("new_password"),
    ],
    submitLabel: "Change and sign in again",
    onSubmit: (json) => sendRequest("api/session/password", { method: "POST", json }),
  });
