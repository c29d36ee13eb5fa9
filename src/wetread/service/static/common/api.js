// HTTP requests. The token is sent in a header, because a cookie would also go to other ports of the host.

import { createElement } from "./dom.js";

const DOWNLOAD_URL_LIFETIME_MS = 600_000;
let authenticate = null;

/** Set the async function that obtains a new token after a 401 response. */
export function setAuthenticator(authenticator) {
  authenticate = authenticator;
}

/**
 * Send a request, and repeat it after signing in if the response is 401.
 * An HTTP error is thrown with its `status`; a network error has none.
 * Options: `json` is the body; `isBackground` marks a poll, which does not keep the session alive;
 * `canSignIn: false` throws on 401.
 */
export async function sendRequest(path, options = {}) {
  const { json, isBackground = false, canSignIn = true, ...init } = options;
  const token = sessionStorage.token;
  init.headers = {};
  if (token) init.headers.Authorization = `Bearer ${token}`;
  if (isBackground) init.headers["X-Wetread-Background"] = "1";
  if (json !== undefined) {
    init.headers["Content-Type"] = "application/json";
    init.body = JSON.stringify(json);
  }
  const response = await fetch(path, init).catch(() => {
    throw new Error("The service is not responding.");
  });
  if (response.status === 401 && canSignIn) {
    if (token === sessionStorage.token) await authenticate();
    return sendRequest(path, options);
  }
  if (!response.ok) {
    const { detail = response.statusText } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(detail), { status: response.status });
  }
  return response;
}

export const getJson = async (path, options) => (await sendRequest(path, options)).json();
export const postJson = (path, json, options) => getJson(path, { method: "POST", json, ...options });
export const getStudyPath = (studyId) => `api/studies/${encodeURIComponent(studyId)}`;

/** Fetch a file and return an object URL for it, which the caller must revoke. */
export const fetchObjectUrl = async (path) => URL.createObjectURL(await (await sendRequest(path)).blob());

/** Save a file as `fileName`, or open it in a new tab if there is no `fileName`. */
export async function downloadFile(path, fileName) {
  const href = await fetchObjectUrl(path);
  createElement("a", fileName ? { href, download: fileName } : { href, target: "_blank" }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_URL_LIFETIME_MS);
}
