// The image viewer: the open study and, optionally, a prior study beside it, with one zoom, pan and window.

import { getJson, getStudyPath } from "../common/api.js";
import { findElement, findElements } from "../common/dom.js";
import { formatStudyDate, joinParts, summarizeText } from "../common/format.js";
import { Viewport } from "./viewport.js";

const DEFAULT_VIEW = { zoom: 1, x: 0, y: 0, level: 0.5, width: 1, isInverted: false };
const NO_DRAWINGS = { outlines: [], ratio: null };
export const ZOOM_STEP = 1.25;
const MIN_RULER_PIXELS = 4;

const view = { ...DEFAULT_VIEW };
const current = new Viewport(findElement("#current-viewport"), view, selectImage);
const prior = new Viewport(findElement("#prior-viewport"), view, (index) => prior.showImage(prior.study, index));
const pointers = new Map(); // the latest event of each pressed pointer, by ID
let rulerStart = null;
let study = null;
let imageIndex = 0;
let selectedFinding = null;
let drawings = NO_DRAWINGS;
let drawingsKey = null;
let showsOutlines = true;

const clamp = (value, minimum, maximum) => Math.min(maximum, Math.max(minimum, value));
const getTool = () => findElement("[name=tool]:checked").value;
export const getImageIndex = () => imageIndex;
export const getComparedStudyId = () => prior.study?.id;

/** Show a study, or clear the viewer if `newStudy` is null. */
export function showImages(newStudy) {
  const isSameStudy = newStudy?.id === study?.id;
  if (!isSameStudy || newStudy?.version !== study?.version) selectedFinding = null;
  study = newStudy;
  if (!isSameStudy) showPrior(null);
  if (study && (!isSameStudy || imageIndex >= study.images.length)) {
    imageIndex = study.key_image;
    resetView();
  }
  loadDrawings();
  renderViewer();
}

/** Show `priorStudy` beside the open study, or close the comparison if it is null. */
export function showPrior(priorStudy) {
  prior.element.hidden = !priorStudy;
  document.body.classList.toggle("comparing", Boolean(priorStudy));
  prior.showImage(priorStudy, priorStudy?.key_image);
  const caption = findElement(".prior-caption span");
  caption.textContent = caption.title = priorStudy ? describePrior(priorStudy) : "";
}

function describePrior(priorStudy) {
  const { review, report } = priorStudy;
  const text = review ? summarizeText(review.text) : report && `Unreviewed draft: ${summarizeText(report)}`;
  return joinParts(`Comparison ${formatStudyDate(priorStudy) || "without a date"}`, text);
}

async function loadDrawings() {
  const key = study?.kind === "chest" && study.status === "ok" ? `${study.id} ${study.version}` : null;
  if (key === drawingsKey) return;
  drawingsKey = key;
  drawings = NO_DRAWINGS;
  if (!key) return;
  try {
    const response = await getJson(`${getStudyPath(study.id)}/drawings`);
    if (key !== drawingsKey) return;
    drawings = response;
    renderViewer();
  } catch (error) {
    if (key === drawingsKey && !error.status) drawingsKey = null; // a network error: the next poll retries
  }
}

function selectImage(index) {
  selectedFinding = null;
  imageIndex = index;
  resetView();
  renderViewer();
}

export function showNextImage() {
  if (study.images.length > 1) selectImage((imageIndex + 1) % study.images.length);
}

/** Show the heat map of the finding `name`, or hide it if it is shown already. */
export function toggleHeatmap(name) {
  const isHidden = name === selectedFinding || !Object.hasOwn(study.heatmaps, name);
  if (!isHidden && study.heatmaps[name] !== imageIndex) selectImage(study.heatmaps[name]);
  selectedFinding = isHidden ? null : name;
  renderViewer();
}

export function showNextHeatmap() {
  const names = findElements("button.finding-name").map(({ value }) => value);
  toggleHeatmap(names[names.indexOf(selectedFinding) + 1]);
}

export function toggleOutlines() {
  showsOutlines = !showsOutlines;
  renderViewer();
}

export function renderViewer() {
  const outlines = drawings.outlines
    .filter(({ image }) => image === imageIndex)
    .filter((outline) => (selectedFinding ? outline.finding === selectedFinding : !outline.is_redundant));
  const ratioValue = study?.measurements?.cardiothoracic_ratio;
  const showsRatio = ratioValue && drawings.ratio?.image === imageIndex && !selectedFinding;
  const ratio = showsRatio ? { ...drawings.ratio, label: `CTR ${ratioValue.toFixed(2)}` } : null;
  current.annotations = showsOutlines ? { outlines, ratio } : {};
  current.showImage(study, imageIndex, selectedFinding);
  findElement("#outlines").ariaPressed = showsOutlines;
  findElement("#legend").textContent = selectedFinding ? `${selectedFinding}: the model's heat map` : "";
  for (const button of findElements("button.finding-name")) button.ariaPressed = button.value === selectedFinding;
}

function applyView() {
  current.draw();
  prior.draw();
  findElement("#invert").ariaPressed = view.isInverted;
  const [zoom, width, level] = [view.zoom, view.width, view.level].map((value) => `${Math.round(100 * value)}%`);
  findElement("#readout").textContent = joinParts(`Zoom ${zoom}`, `W ${width}`, `L ${level}`);
}

/** Multiply the zoom by `factor`. The point under `pointer`, by default the center, stays where it is. */
export function zoomView(factor, pointer, viewport = current) {
  const box = viewport.canvas.getBoundingClientRect();
  const anchorX = pointer ? pointer.clientX - box.x - box.width / 2 : 0;
  const anchorY = pointer ? pointer.clientY - box.y - box.height / 2 : 0;
  const scale = clamp(view.zoom * factor, 0.5, 16) / view.zoom;
  view.zoom *= scale;
  view.x = anchorX + (view.x - anchorX) * scale;
  view.y = anchorY + (view.y - anchorY) * scale;
  applyView();
}

export function toggleInversion() {
  view.isInverted = !view.isInverted;
  applyView();
}

export function resetView() {
  Object.assign(view, DEFAULT_VIEW);
  current.rulers = [];
  prior.rulers = [];
  applyView();
}

/** Select `tool`, or the pan tool if `tool` is selected already. */
export function toggleTool(tool) {
  findElement(`[name=tool][value=${getTool() === tool ? "pan" : tool}]`).checked = true;
}

function dragRuler(event, viewport) {
  const { start, index } = rulerStart;
  if (Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < MIN_RULER_PIXELS) return;
  viewport.rulers[index] = [viewport.getImagePoint(start), viewport.getImagePoint(event)];
}

function handleDrag(event, viewport) {
  const previous = pointers.get(event.pointerId);
  if (!previous) return;
  pointers.set(event.pointerId, event);
  const deltaX = event.clientX - previous.clientX;
  const deltaY = event.clientY - previous.clientY;
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  const isRightButton = Boolean(event.buttons & 2);
  if (other) {
    const getDistance = ({ clientX, clientY }) => Math.hypot(clientX - other.clientX, clientY - other.clientY) || 1;
    zoomView(getDistance(event) / getDistance(previous), other, viewport);
  } else if (isRightButton || getTool() === "window") {
    view.width = clamp(view.width + deltaX / 400, 0.03, 2);
    view.level = clamp(view.level + deltaY / 600, 0, 1);
  } else if (getTool() === "ruler") {
    if (!viewport.image.element.hidden) dragRuler(event, viewport);
  } else {
    view.x += deltaX;
    view.y += deltaY;
  }
  applyView();
}

for (const viewport of [current, prior]) {
  const { canvas } = viewport;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    rulerStart = { start: event, index: viewport.rulers.length };
  };
  canvas.onpointermove = (event) => handleDrag(event, viewport);
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.ondblclick = resetView;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomView(Math.exp(-clamp(event.deltaY, -100, 100) / 500), event, viewport);
  }, { passive: false });
}
findElement("#zoom-in").onclick = () => zoomView(ZOOM_STEP);
findElement("#zoom-out").onclick = () => zoomView(1 / ZOOM_STEP);
findElement("#outlines").onclick = toggleOutlines;
findElement("#invert").onclick = toggleInversion;
findElement("#reset").onclick = resetView;
findElement("#close-prior").onclick = () => showPrior(null);
