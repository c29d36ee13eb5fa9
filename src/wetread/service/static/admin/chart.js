// A small SVG line chart of one weekly metric.

import { createElement, createSvgElement } from "../common/dom.js";

const WIDTH = 400;
const HEIGHT = 130;
const MARGIN = { left: 48, right: 12, top: 10, bottom: 22 };

/** Return the smallest of 1, 2, 4, 6, 8 or 10 times a power of ten that is at least `value`. */
function roundUpAxisLimit(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 2, 4, 6, 8, 10].find((factor) => factor * magnitude >= value);
}

/**
 * Create a figure. `points` are `{ start, value, hasDrift }` in date order, where a null `value` is a gap.
 * `baseline` is drawn as a dashed line unless it is null. `unit` has `format(value)` and `minimumLimit`.
 */
export function createChart(title, points, baseline, unit) {
  const limit = roundUpAxisLimit(Math.max(unit.minimumLimit, baseline ?? 0, ...points.map(({ value }) => value ?? 0)));
  const right = WIDTH - MARGIN.right;
  const bottom = HEIGHT - MARGIN.bottom;
  const getX = (index) => MARGIN.left + ((index + 0.5) / points.length) * (right - MARGIN.left);
  const getY = (value) => bottom - (value / limit) * (bottom - MARGIN.top);
  const createRule = (value, className) =>
    createSvgElement("line", { class: className, x1: MARGIN.left, x2: right, y1: getY(value), y2: getY(value) });
  const createText = (text, x, y, anchor) => createSvgElement("text", { x, y, "text-anchor": anchor }, text);

  const children = [0, limit / 2, limit].flatMap((value) => [
    createRule(value, "grid"),
    createText(unit.format(value), MARGIN.left - 6, getY(value) + 4, "end"),
  ]);
  children.push(createText(points[0].start, MARGIN.left, HEIGHT - 4, "start"));
  if (points.length > 1) children.push(createText(points.at(-1).start, right, HEIGHT - 4, "end"));
  if (baseline !== null) children.push(createRule(baseline, "baseline"));

  let path = "";
  const markers = [];
  points.forEach(({ start, value, hasDrift }, index) => {
    if (value === null) return;
    const [x, y] = [getX(index), getY(value)];
    const startsSegment = index === 0 || points[index - 1].value === null;
    path += `${startsSegment ? "M" : "L"}${x},${y}`;
    const tooltip = createSvgElement("title", {}, `Week of ${start}: ${unit.format(value)}${hasDrift ? " (drift)" : ""}`);
    markers.push(hasDrift
      ? createSvgElement("path", { class: "drift", d: `M${x},${y - 6}l6,6l-6,6l-6,-6z` }, tooltip)
      : createSvgElement("circle", { cx: x, cy: y, r: 2.5 }, tooltip));
  });
  children.push(createSvgElement("path", { class: "series", d: path }), ...markers);

  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}, by week` };
  const latest = points.findLast(({ value }) => value !== null);
  return createElement(
    "figure",
    { className: "chart" },
    createElement("figcaption", {}, title, createElement("b", {}, latest ? unit.format(latest.value) : "No data")),
    createSvgElement("svg", attributes, ...children),
  );
}
