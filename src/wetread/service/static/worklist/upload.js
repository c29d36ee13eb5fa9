// Upload studies from dropped or selected files and directories. An upload is a list of `{ path, file }`.

import { getJson } from "../common/api.js";
import { findElement, findElements, reportErrors, showError, showToast, sleep } from "../common/dom.js";
import { formatCount, joinParts } from "../common/format.js";
import { hasPermission } from "../common/session.js";

const MAX_BATCH_FILES = 20;
const MAX_BATCH_BYTES = 32 * 2 ** 20;
const SETTLE_SECONDS = 2; // delays reading, because a study's images may be in different requests
const RETRY_DELAY_MS = 5000;
let pendingFileCount = 0;

/** `onProgress` is called after each request. */
export function initializeUpload(about, onProgress) {
  const upload = reportErrors((uploads, options) => uploadFiles(uploads, options, about.max_upload, onProgress));
  for (const button of findElements("[data-input]")) {
    const { input: inputId, ...options } = button.dataset;
    const input = findElement(`#${inputId}`);
    button.onclick = () => {
      input.onchange = () =>
        upload([...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })), options);
      input.value = "";
      input.click();
    };
  }
  initializeDropZone(upload);
  addEventListener("beforeunload", (event) => {
    if (pendingFileCount) event.preventDefault();
  });
}

function initializeDropZone(upload) {
  const zone = findElement("#drop-zone");
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.ondragenter = document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    zone.hidden = !hasPermission("upload");
    for (const target of zone.children) target.classList.toggle("hovered", target.contains(event.target));
  };
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) zone.hidden = true;
  });
  zone.onclick = () => (zone.hidden = true);
  addEventListener("drop", reportErrors(async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    zone.hidden = true;
    if (!hasPermission("upload")) throw new Error("Your role cannot add studies.");
    const kind = event.target.closest("#drop-zone [data-kind]")?.dataset.kind ?? "chest";
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const entries = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    await upload((await Promise.all(entries.map(listFiles))).flat(), { kind });
  }));
}

async function listFiles(entry) {
  if (entry instanceof File) return [{ path: entry.name, file: entry }];
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const uploads = [];
  for (;;) {
    const children = await new Promise(reader.readEntries.bind(reader)); // at most 100 per call
    if (!children.length) return uploads.flat();
    for (const child of children) uploads.push(await listFiles(child));
  }
}

function* splitIntoBatches(uploads, maxBytes) {
  let batch = [];
  let byteCount = 0;
  for (const upload of uploads) {
    if (batch.length && (batch.length === MAX_BATCH_FILES || byteCount + upload.file.size > maxBytes)) {
      yield batch;
      batch = [];
      byteCount = 0;
    }
    batch.push(upload);
    byteCount += upload.file.size;
  }
  if (batch.length) yield batch;
}

function renderProgress(note = "") {
  const text = joinParts(`Adding ${formatCount(pendingFileCount, "file")}`, note);
  findElement("#upload-status").textContent = pendingFileCount ? text : "";
}

async function uploadBatch(batch, query, maxBytes) {
  const byteCount = batch.reduce((sum, { file }) => sum + file.size, 0);
  if (byteCount > maxBytes) throw new Error(`larger than ${maxBytes / 2 ** 20} MiB`);
  const body = new FormData();
  for (const { path, file } of batch) body.append("files", file, path);
  for (;;) {
    try {
      return await getJson(`api/studies?${query}`, { method: "POST", body });
    } catch (error) {
      if (error.status === 422) return { studies: [], duplicates: 0, skipped: batch }; // no file is an image
      if (error.status !== 503) throw error;
      renderProgress("the queue is full, waiting");
      await sleep(RETRY_DELAY_MS);
    }
  }
}

async function uploadFiles(uploads, options, maxBytes, onProgress) {
  const batches = options.together ? [uploads] : [...splitIntoBatches(uploads, Math.min(MAX_BATCH_BYTES, maxBytes / 2))];
  const query = new URLSearchParams({ ...options, wait: false, settle: batches.length > 1 ? SETTLE_SECONDS : 0 });
  const studyIds = new Set();
  const failedPaths = new Map(); // by error message
  let duplicateCount = 0;
  let skippedCount = 0;
  pendingFileCount += uploads.length;
  renderProgress();
  for (const batch of batches) {
    try {
      const result = await uploadBatch(batch, query, maxBytes);
      for (const { id } of result.studies) studyIds.add(id);
      duplicateCount += result.duplicates;
      skippedCount += result.skipped.length;
      onProgress();
    } catch ({ message }) {
      failedPaths.set(message, [...(failedPaths.get(message) ?? []), ...batch.map(({ path }) => path)]);
    }
    pendingFileCount -= batch.length;
    renderProgress();
  }
  for (const [message, [firstPath, ...otherPaths]] of failedPaths) {
    showError(`Not added: ${firstPath}${otherPaths.length ? ` and ${otherPaths.length} more` : ""}: ${message}`);
  }
  if (studyIds.size || !failedPaths.size) {
    showToast(joinParts(
      `${formatCount(studyIds.size, "study", "studies")} received`,
      duplicateCount && `${formatCount(duplicateCount, "image")} already stored`,
      skippedCount && `${formatCount(skippedCount, "non-image file")} skipped`,
    ));
  }
}
