// SVG annotations in screen coordinates: finding outlines, the cardiothoracic ratio's lines and rulers.

import { createSvgElement } from "../common/dom.js";

const COLORS = ["#ffd54a", "#ff8a65", "#7ee787", "#f48fb1", "#b39dff", "#fff59d"];
const RATIO_COLOR = "#4dd8ff";
const RULER_COLOR = "#6dff9c";
const LABEL_HEIGHT = 18;
const LABEL_PADDING = 4;
const LABEL_FONT = "600 12px system-ui, sans-serif"; // must match `.annotations text` in study.css
const textMeasurer = Object.assign(document.createElement("canvas").getContext("2d"), { font: LABEL_FONT });

/**
 * Return the SVG elements for `annotations`, whose points are fractions of the image.
 * `project` maps such a point to the viewport, whose size is `bounds`.
 */
export function createAnnotations({ outlines = [], ratio = null, rulers = [] }, project, bounds) {
  const shapes = [];
  const labels = [];
  const addLine = (points, color, text) => {
    const [[x1, y1], [x2, y2]] = points.map(project);
    const attributes = { class: "measurement", color };
    shapes.push(createSvgElement("line", { ...attributes, x1, y1, x2, y2 }));
    shapes.push(...[[x1, y1], [x2, y2]].map(([cx, cy]) => createSvgElement("circle", { ...attributes, cx, cy, r: 2 })));
    if (text) labels.push({ text, color, x: (x1 + x2) / 2, y: (y1 + y2) / 2 });
  };
  for (const { points, label } of rulers) addLine(points, RULER_COLOR, label);
  if (ratio) {
    addLine(ratio.thorax, RATIO_COLOR);
    addLine(ratio.heart, RATIO_COLOR, ratio.label);
  }
  for (const [index, { label, polygons }] of outlines.entries()) {
    const color = COLORS[index % COLORS.length];
    const projected = polygons.map((polygon) => polygon.map(project));
    shapes.push(...projected.map((points) => createSvgElement("polygon", { color, points: points.join(" ") })));
    if (!projected.length) continue;
    const [x, y] = projected[0].reduce((top, point) => (point[1] < top[1] ? point : top));
    labels.push({ text: label, color, x, y });
  }
  return [...shapes, ...layOutLabels(labels, bounds)];
}

/** Center each label above its anchor, and move it up (or down, at the top edge) until it overlaps no other. */
function layOutLabels(labels, bounds) {
  const boxes = [];
  const visibleLabels = labels.filter(({ x, y }) => x >= 0 && x <= bounds.width && y >= 0 && y <= bounds.height);
  return visibleLabels.map(({ text, color, x, y }) => {
    const width = textMeasurer.measureText(text).width + 2 * LABEL_PADDING;
    const left = Math.max(0, Math.min(x - width / 2, bounds.width - width));
    const isOccupied = (top) =>
      boxes.some((box) => Math.abs(box.top - top) < LABEL_HEIGHT && left < box.right && box.left < left + width);
    let top = y - LABEL_HEIGHT - LABEL_PADDING;
    while (isOccupied(top)) top -= 1;
    if (top < 0) {
      top = 0;
      while (isOccupied(top)) top += 1;
    }
    boxes.push({ left, top, right: left + width });
    return createSvgElement(
      "g",
      { color },
      createSvgElement("rect", { x: left, y: top, width, height: LABEL_HEIGHT, rx: 3 }),
      createSvgElement("text", { x: left + LABEL_PADDING, y: top + LABEL_HEIGHT - 5 }, text),
    );
  });
}
