// Keyboard shortcuts, and the buttons that do the same.

import { findElement, reportErrors } from "./common/dom.js";
import { toggleComparison } from "./study/priors.js";
import { focusReport } from "./study/review.js";
import { isStudyOpen } from "./study/study.js";
import * as viewer from "./study/viewer.js";
import { findAdjacentStudy } from "./worklist/worklist.js";

const openAdjacentStudy = reportErrors(async (direction) => {
  const studyId = await findAdjacentStudy(direction);
  if (studyId) location.hash = studyId;
});
const openNextStudy = () => openAdjacentStudy(1);
const openPreviousStudy = () => openAdjacentStudy(-1);
const showHelp = () => findElement("#shortcuts").showModal();
const ignoreKey = () => {};

function focusSearch() {
  const search = findElement("[name=q]");
  if (search.checkVisibility()) {
    search.focus();
  } else { // a comparison or a narrow window hides the worklist while a study is open
    addEventListener("hashchange", () => search.focus(), { once: true });
    location.hash = "";
  }
}

const WORKLIST_SHORTCUTS = {
  j: openNextStudy,
  k: openPreviousStudy,
  ArrowRight: openNextStudy,
  ArrowLeft: openPreviousStudy,
  Escape: () => (location.hash = ""),
  "/": focusSearch,
  "?": showHelp,
};
const STUDY_SHORTCUTS = {
  c: toggleComparison,
  e: focusReport,
  h: viewer.showNextHeatmap,
  i: viewer.toggleInversion,
  m: () => viewer.toggleTool("ruler"),
  o: viewer.toggleOutlines,
  r: viewer.resetView,
  v: viewer.showNextImage,
  w: () => viewer.toggleTool("window"),
  "+": () => viewer.zoomView(viewer.ZOOM_STEP),
  "=": () => viewer.zoomView(viewer.ZOOM_STEP),
  "-": () => viewer.zoomView(1 / viewer.ZOOM_STEP),
};

/** Return the function that handles a key event, or null to leave the event to the browser. */
function findAction({ key, target, ctrlKey, metaKey, altKey, repeat }) {
  if (!key || findElement("dialog[open]")) return null;
  const openMenu = findElement(".menu[open]");
  if (key === "Escape" && openMenu) return () => (openMenu.open = false);
  if (findElement("#worklist").hidden) return null;
  const isTyping = target.matches("textarea, select, input:not([type=radio])");
  const isInReport = Boolean(target.closest("#review"));
  if (key === "Enter" && (ctrlKey || metaKey)) {
    // Neither a held key nor one that is pressed in the search box may sign a study.
    const canSubmit = isStudyOpen() && !repeat && (isInReport || !isTyping);
    return canSubmit ? () => findElement("#review").requestSubmit() : ignoreKey;
  }
  if (key === "Enter" && isInReport && target.matches("input, select")) return ignoreKey; // no implicit submission
  if (isTyping) return key === "Escape" ? () => target.blur() : null;
  if (ctrlKey || metaKey || altKey) return null;
  if (key.startsWith("Arrow") && target.matches("[type=radio]:focus-visible")) return null;
  const name = key.length === 1 ? key.toLowerCase() : key;
  return WORKLIST_SHORTCUTS[name] ?? (isStudyOpen() ? STUDY_SHORTCUTS[name] : null);
}

export function initializeKeyboard() {
  addEventListener("keydown", (event) => {
    const action = findAction(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  findElement("#next").onclick = openNextStudy;
  findElement("#previous").onclick = openPreviousStudy;
  findElement("#help").onclick = showHelp;
}
