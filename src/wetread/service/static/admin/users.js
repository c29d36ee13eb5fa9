// The administration of accounts and API tokens.

import { getJson, postJson, sendRequest } from "../common/api.js";
import { confirmAction, createField, createNewPasswordField, showDialog } from "../common/dialog.js";
import { clearElement, createElement, findElement, readForm, renderIfChanged, reportErrors } from "../common/dom.js";
import { formatTime, joinParts } from "../common/format.js";

const ROLES = ["viewer", "radiologist", "service", "monitor", "admin"];
const form = findElement("#add-user");
const tableBody = findElement("#users tbody");

const getUserPath = (user) => `api/users/${encodeURIComponent(user.name)}`;
const createRoleOptions = () => ROLES.map((role) => createElement("option", {}, role));
const updateUser = (user, json) => sendRequest(getUserPath(user), { method: "PATCH", json });

export const clearUsers = () => clearElement(tableBody);

export async function refreshUsers() {
  const { users } = await getJson("api/users");
  const hasNoAccounts = users.length === 0;
  findElement("#no-accounts").hidden = !hasNoAccounts;
  form.elements.password.required = hasNoAccounts;
  if (hasNoAccounts) form.elements.role.value = "admin";
  renderIfChanged(tableBody, users, () => users.map(createUserRow));
}

/** Return a handler that runs `action` and then shows the stored state, whether or not `action` succeeded. */
function createHandler(action) {
  return reportErrors(async (event) => {
    try {
      await action(event);
    } finally {
      await refreshUsers();
    }
  });
}

function createButton(text, ariaLabel, action) {
  return createElement("button", { ariaLabel, onclick: createHandler(action) }, text);
}

function createUserRow(user) {
  const roleSelect = createElement("select", { ariaLabel: `Role of ${user.name}` }, ...createRoleOptions());
  roleSelect.value = user.role;
  roleSelect.onchange = createHandler(() => {
    const role = roleSelect.value;
    roleSelect.value = user.role; // until the service accepts the change
    return updateUser(user, { role });
  });
  const toggleLabel = user.disabled ? "Enable" : "Disable";
  const cells = [
    [createElement("b", { dir: "auto" }, user.name), user.disabled && createElement("small", {}, " (disabled)")],
    [roleSelect],
    [joinParts(user.has_password && "Password", user.single_sign_on && "Single sign-on") || "Tokens only"],
    user.tokens.map((token) => createTokenLine(user, token)),
    [formatTime(user.created)],
    [
      createButton("New token", `New token for ${user.name}`, () => createToken(user)),
      createButton("Set password", `Set password for ${user.name}`, () => setPassword(user)),
      createButton(toggleLabel, `${toggleLabel} ${user.name}`, () => updateUser(user, { disabled: !user.disabled })),
    ],
  ];
  const className = user.disabled ? "disabled" : "";
  return createElement("tr", { className }, ...cells.map((children) => createElement("td", {}, ...children)));
}

function createTokenLine(user, token) {
  const label = token.label || `Token ${token.id}`;
  const revoke = async () => {
    if (!(await confirmAction(`Revoke ${label}?`, "Programs that use it lose access at once.", "Revoke"))) return;
    await sendRequest(`${getUserPath(user)}/tokens/${encodeURIComponent(token.id)}`, { method: "DELETE" });
  };
  const title = `Created ${formatTime(token.created)}`;
  return createElement("p", { className: "token", title }, label, createButton("Revoke", `Revoke ${label}`, revoke));
}

function setPassword(user) {
  return showDialog({
    title: `Set the password of ${user.name}`,
    children: [createNewPasswordField("password")],
    submitLabel: "Set password",
    onSubmit: (values) => updateUser(user, values),
  });
}

async function createToken(user) {
  let token;
  const isCreated = await showDialog({
    title: `New API token for ${user.name}`,
    children: [createField("Label, such as the program that will use it", { name: "label", maxLength: 64 })],
    submitLabel: "Create",
    onSubmit: async (values) => ({ token } = await postJson(`${getUserPath(user)}/tokens`, values)),
  });
  if (!isCreated) return;
  const properties = { value: token, readOnly: true, size: 56, onfocus: ({ target }) => target.select() };
  await showDialog({
    title: "Copy the token now",
    children: [createField("It is shown only once. Send it as Authorization: Bearer TOKEN.", properties)],
    submitLabel: "Done",
    canCancel: false,
  });
}

form.elements.role.append(...createRoleOptions());
form.onsubmit = createHandler(async (event) => {
  event.preventDefault();
  await postJson("api/users", readForm(form));
  form.reset();
});
