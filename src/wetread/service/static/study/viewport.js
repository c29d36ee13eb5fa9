// One study's images with their heat map, annotations and rulers. The viewer owns the zoom, pan and window.

import { fetchObjectUrl, getStudyPath } from "../common/api.js";
import { createElement, createSvgElement, renderIfChanged } from "../common/dom.js";
import { joinParts } from "../common/format.js";
import { createAnnotations } from "./annotations.js";

const MARGIN_PIXELS = 6;

/** An `<img>` that is hidden until the image last requested has loaded, so that it never shows a stale one. */
class ImageLayer {
  path = null;

  constructor(properties, onLoad, onError) {
    this.element = createElement("img", { hidden: true, draggable: false, ...properties });
    this.onLoad = onLoad;
    this.onError = onError;
  }

  async load(path) {
    if (this.path === path) return;
    this.path = path;
    this.element.hidden = true;
    URL.revokeObjectURL(this.element.src);
    this.element.removeAttribute("src");
    if (!path) return;
    try {
      const url = await fetchObjectUrl(path);
      if (this.path !== path) return URL.revokeObjectURL(url);
      this.element.src = url;
      await this.element.decode();
      if (this.path !== path) return;
      this.element.hidden = false;
      this.onLoad();
    } catch (error) {
      if (this.path !== path) return;
      if (!error.status) this.path = null; // a network error: the next poll retries
      this.onError(error);
    }
  }
}

export class Viewport {
  study = null;
  imageIndex = 0;
  rulers = []; // pairs of points, as fractions of the image
  annotations = {};

  /** `view` is the shared display state. `onSelectImage` is called with the index of a clicked image button. */
  constructor(element, view, onSelectImage) {
    this.element = element;
    this.view = view;
    this.onSelectImage = onSelectImage;
    const draw = () => this.draw();
    const showMessage = (error) => (this.message.textContent = error.message);
    this.image = new ImageLayer({ className: "radiograph", alt: "The study's image" }, draw, showMessage);
    this.heatmap = new ImageLayer({ className: "heatmap", alt: "" }, draw, showMessage);
    this.layers = createElement("div", { className: "layers" }, this.image.element, this.heatmap.element);
    this.svg = createSvgElement("svg", { class: "annotations" });
    this.message = createElement("p", { className: "message" });
    this.canvas = createElement("div", { className: "canvas" }, this.layers, this.svg, this.message);
    this.imageButtons = createElement("div", { className: "image-buttons" });
    element.append(this.canvas, this.imageButtons);
    new ResizeObserver(draw).observe(this.canvas);
  }

  /** Show one image of `study`, with the heat map of `finding` if there is one. A null `study` clears it. */
  showImage(study, imageIndex = 0, finding = null) {
    const isSameImage = study?.id === this.study?.id && study?.images[imageIndex] === this.study?.images[this.imageIndex];
    if (!isSameImage || imageIndex !== this.imageIndex) this.rulers = [];
    this.study = study;
    this.imageIndex = imageIndex;
    const images = study?.images ?? [];
    // The version is in the URL because the image at an index can be replaced or removed.
    const getPath = (suffix) => `${getStudyPath(study.id)}/${suffix}?version=${study.version}`;
    const imagePath = images.length ? getPath(`images/${imageIndex}`) : null;
    if (imagePath !== this.image.path || !imagePath) {
      this.message.textContent = study && !images.length ? "This study has no images." : "";
    }
    this.image.load(imagePath);
    this.heatmap.load(finding && getPath(`heatmaps/${encodeURIComponent(finding)}`));
    renderIfChanged(this.imageButtons, [images, study?.views, imageIndex], () =>
      images.length < 2 ? [] : images.map((name, index) => {
        const properties = { title: name, ariaPressed: index === imageIndex, onclick: () => this.onSelectImage(index) };
        return createElement("button", properties, joinParts(index + 1, study.views[index]));
      }));
    this.draw();
  }

  /** Return the image's displayed rectangle, relative to the viewport. */
  getImageRectangle() {
    const { naturalWidth, naturalHeight } = this.image.element;
    const { clientWidth, clientHeight } = this.canvas;
    const fitScale = Math.min(
      (clientWidth - 2 * MARGIN_PIXELS) / naturalWidth,
      (clientHeight - 2 * MARGIN_PIXELS) / naturalHeight,
    );
    const width = naturalWidth * fitScale * this.view.zoom;
    const height = naturalHeight * fitScale * this.view.zoom;
    return { left: (clientWidth - width) / 2 + this.view.x, top: (clientHeight - height) / 2 + this.view.y, width, height };
  }

  /** Return the position of a pointer event as fractions of the image. */
  getImagePoint(event) {
    const canvasBox = this.canvas.getBoundingClientRect();
    const { left, top, width, height } = this.getImageRectangle();
    return [(event.clientX - canvasBox.x - left) / width, (event.clientY - canvasBox.y - top) / height];
  }

  /** Return the length of a ruler in millimeters, or in pixels if the file has no pixel spacing. */
  formatLength([[x1, y1], [x2, y2]]) {
    const { naturalHeight, naturalWidth } = this.image.element;
    const sourceSize = this.study.image_sizes[this.imageIndex];
    const spacing = sourceSize && this.study.pixel_spacing[this.imageIndex];
    const [rowCount, columnCount] = sourceSize ?? [naturalHeight, naturalWidth];
    const [rowSpacing, columnSpacing] = spacing ?? [1, 1];
    const length = Math.hypot((x2 - x1) * columnCount * columnSpacing, (y2 - y1) * rowCount * rowSpacing);
    return spacing ? `${length.toFixed(1)} mm` : `${Math.round(length)} px (no pixel spacing)`;
  }

  draw() {
    if (this.image.element.hidden || !this.canvas.clientWidth) {
      this.svg.replaceChildren();
      return;
    }
    const rectangle = this.getImageRectangle();
    for (const [property, value] of Object.entries(rectangle)) this.layers.style[property] = `${value}px`;
    this.image.element.style.filter = getWindowFilter(this.view);
    const project = ([x, y]) => [rectangle.left + x * rectangle.width, rectangle.top + y * rectangle.height];
    const rulers = this.rulers.map((points) => ({ points, label: this.formatLength(points) }));
    const bounds = { width: this.canvas.clientWidth, height: this.canvas.clientHeight };
    this.svg.replaceChildren(...createAnnotations({ ...this.annotations, rulers }, project, bounds));
  }
}

/** Return the CSS filter for `(value - level) / width + 0.5`. */
function getWindowFilter({ level, width, isInverted }) {
  // A filter clips after each step, so a level below 0.5 is applied to the negative, where it is above 0.5.
  const usesNegative = level < 0.5;
  const brightLevel = usesNegative ? 1 - level : level;
  return [
    usesNegative ? "invert(1)" : "",
    `brightness(${0.5 / brightLevel}) contrast(${(2 * brightLevel) / width})`,
    usesNegative !== isInverted ? "invert(1)" : "",
  ].join(" ");
}
