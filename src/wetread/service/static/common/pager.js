// Offset pagination with previous and next buttons.

import { findElement, findElements } from "./dom.js";
import { formatCount, joinParts } from "./format.js";

export class Pager {
  offset = 0;
  total = 0;

  /** `onChange` fetches the page at the new `offset`. */
  constructor(element, limit, onChange) {
    this.limit = limit;
    this.label = findElement("span", element);
    [this.previousButton, this.nextButton] = findElements("button", element);
    this.previousButton.onclick = () => this.turnPage(-1) && onChange();
    this.nextButton.onclick = () => this.turnPage(1) && onChange();
  }

  /** Move by one page in `direction`, which is 1 or -1, and return whether that page exists. */
  turnPage(direction) {
    const offset = this.offset + direction * this.limit;
    if (offset < 0 || offset >= this.total) return false;
    this.offset = offset;
    return true;
  }

  render(total, singular, plural, note) {
    this.total = total;
    const last = Math.min(total, this.offset + this.limit);
    const range = total > this.limit ? `${(this.offset + 1).toLocaleString()}–${last.toLocaleString()} of ` : "";
    this.label.textContent = joinParts(range + formatCount(total, singular, plural), note);
    this.previousButton.disabled = this.offset === 0;
    this.nextButton.disabled = last >= total;
  }
}
