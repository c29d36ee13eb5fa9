// DOM helpers. Strings only ever become text nodes, so data from a study cannot be parsed as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const TOAST_DURATION_MS = 4000;
const FILTER_DEBOUNCE_MS = 120;
const renderedStates = new WeakMap();

export const findElement = (selector, root = document) => root.querySelector(selector);
export const findElements = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Create an HTML element with these properties. Falsy children are skipped. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** Create an SVG element with these attributes. Falsy children are skipped. */
export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

/**
 * Replace an element's children if `state` differs from the last call's, so that a poll keeps the selection.
 * The focus returns to the new child with the same `name`, `href` or `aria-label`.
 */
export function renderIfChanged(element, state, createChildren) {
  const key = JSON.stringify(state);
  if (renderedStates.get(element) === key) return;
  renderedStates.set(element, key);
  const getIdentity = (control) => control.ariaLabel ?? control.href ?? control.name;
  const focused = element.contains(document.activeElement) && getIdentity(document.activeElement);
  element.replaceChildren(...createChildren().filter(Boolean));
  if (!focused) return;
  const controls = findElements("a, button, select", element);
  controls.find((control) => getIdentity(control) === focused)?.focus({ preventScroll: true });
}

export const clearElement = (element) => renderIfChanged(element, null, () => []);

/** Return the non-empty values of a form, by name. */
export const readForm = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

/** Call `onChange` shortly after the last input to a filter form. */
export function watchFilters(form, onChange) {
  let timer;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(onChange, FILTER_DEBOUNCE_MS);
  };
}

export function showToast(text) {
  const toast = createElement("p", {}, text);
  findElement("#toasts").append(toast);
  setTimeout(() => toast.remove(), TOAST_DURATION_MS);
}

/** Show a toast that stays until it is dismissed. */
export function showError(text) {
  const dismiss = createElement("button", { ariaLabel: "Dismiss", onclick: () => toast.remove() }, "×");
  const toast = createElement("p", { className: "error-toast" }, createElement("span", {}, text), dismiss);
  findElement("#toasts").append(toast);
}

/** Wrap an async event handler so that its error is shown to the user. */
export function reportErrors(handler) {
  return (...args) => handler(...args).catch((error) => showError(error.message));
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
