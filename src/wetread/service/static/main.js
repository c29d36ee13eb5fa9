// The entry point: routing by URL fragment (#STUDY_ID, #/quality, #/audit, #/users) and polling.

import { clearAudit, refreshAudit } from "./admin/audit.js";
import { clearQuality, refreshQuality } from "./admin/quality.js";
import { clearUsers, refreshUsers } from "./admin/users.js";
import { downloadFile, getJson } from "./common/api.js";
import { confirmAction } from "./common/dialog.js";
import { findElement, findElements, reportErrors, showToast, sleep } from "./common/dom.js";
import { formatCount, formatStudyTitle } from "./common/format.js";
import { hasPermission, startSession } from "./common/session.js";
import { unsavedEdits } from "./common/studies.js";
import { initializeKeyboard } from "./keyboard.js";
import { initializeCodes } from "./study/codes.js";
import { initializeFindings } from "./study/findings.js";
import { initializeReview } from "./study/review.js";
import { openStudy, refreshStudy, renderStudy, showStudy } from "./study/study.js";
import { initializeUpload } from "./worklist/upload.js";
import {
  clearWorklist, findMostUrgentStudy, initializeWorklist, refreshWorklist, renderWorklist, selectRow,
} from "./worklist/worklist.js";

const POLL_INTERVAL_MS = 1500;
const PAGES = {
  quality: { refresh: refreshQuality, clear: clearQuality },
  audit: { refresh: refreshAudit, clear: clearAudit, permission: "administer" },
  users: { refresh: refreshUsers, clear: clearUsers, permission: "administer" },
};
let pageName = null; // a key of PAGES, or null for the worklist
let hadUserInput = false; // since the last poll

/** Fetch what the worklist shows. On other pages, only check that the session is still valid. */
async function refresh() {
  // A poll keeps the session alive only if the user did something, such as typing a long report.
  const options = { isBackground: !hadUserInput };
  hadUserInput = false;
  try {
    if (pageName) await getJson("api/session", options);
    else await Promise.all([refreshWorklist(options), refreshStudy({ isBackground: true })]);
    findElement("#offline").hidden = true;
  } catch {
    findElement("#offline").hidden = false;
  }
}

function resolvePageName(fragment) {
  const name = fragment.slice(1);
  if (fragment.startsWith("/") && Object.hasOwn(PAGES, name)) {
    const { permission } = PAGES[name];
    if (!permission || hasPermission(permission)) return name;
  }
  return hasPermission("view") ? null : "quality";
}

const applyRoute = reportErrors(async () => {
  const fragment = location.hash.slice(1);
  const previousPageName = pageName;
  pageName = resolvePageName(fragment);
  const studyId = pageName || fragment.startsWith("/") ? null : fragment || null;
  findElement("#worklist").hidden = Boolean(pageName);
  for (const name of Object.keys(PAGES)) findElement(`#${name}`).hidden = name !== pageName;
  for (const link of findElements("#navigation a")) {
    link.ariaCurrent = link.hash === (pageName ? `#/${pageName}` : "") ? "page" : null;
  }
  selectRow(studyId);
  await Promise.all([openStudy(studyId), PAGES[pageName]?.refresh(), previousPageName && refresh()]);
});

async function openNextAfterReview(accepted) {
  showStudy(accepted, { isOwnChange: true });
  showToast(`Accepted: ${formatStudyTitle(accepted)}`);
  if (accepted.review?.is_amendment) return;
  const nextId = await findMostUrgentStudy(accepted.id);
  if (location.hash === `#${accepted.id}`) location.hash = nextId ?? "";
}

async function confirmIgnoringEdits(consequence, submitLabel) {
  if (unsavedEdits.size === 0) return true;
  const title = `${formatCount(unsavedEdits.size, "study has", "studies have")} unsaved text`;
  return confirmAction(title, consequence, submitLabel);
}

function clearPatientData() {
  clearWorklist();
  showStudy(null);
  for (const page of Object.values(PAGES)) page.clear();
  findElement("#toasts").replaceChildren();
}

/** Sign in and fetch the service's description, retrying until the service responds. */
async function connect() {
  for (;;) {
    try {
      await startSession({
        onExpired: clearPatientData,
        onResumed: applyRoute,
        confirmSignOut: () => confirmIgnoringEdits("Signing out discards it.", "Discard and sign out"),
        discardEdits: () => unsavedEdits.clear(),
      });
      return hasPermission("view") ? await getJson("api/about") : null;
    } catch {
      findElement("#offline").hidden = false;
      await sleep(POLL_INTERVAL_MS);
    }
  }
}

addEventListener("click", ({ target }) => {
  for (const menu of findElements(".menu[open]")) {
    if (!menu.firstElementChild.contains(target)) menu.open = false;
  }
});
for (const type of ["keydown", "pointerdown", "wheel"]) {
  addEventListener(type, () => (hadUserInput = true), { capture: true, passive: true });
}
for (const button of findElements("[data-export]")) {
  const { export: extension, kind } = button.dataset;
  button.onclick = reportErrors(async () => {
    if (!(await confirmIgnoringEdits("The export has only accepted text.", "Export without it"))) return;
    await downloadFile(`api/export.${extension}?kind=${kind}`, `reviewed.${extension}`);
  });
}

const about = await connect();
if (about) {
  initializeWorklist(about, refresh);
  initializeCodes(about);
  initializeFindings(about);
  initializeUpload(about, refresh);
  initializeReview(about, {
    refresh,
    onAccepted: openNextAfterReview,
    onSaved: (study) => showStudy(study, { isOwnChange: true }),
    onEdit() {
      renderStudy();
      renderWorklist();
    },
  });
}
initializeKeyboard();
addEventListener("hashchange", applyRoute);
applyRoute();
for (;;) {
  await refresh();
  await sleep(POLL_INTERVAL_MS);
}
