// Keeps only what is in view in the document. Chromium lays out all text again at each zoom, even
// in a hidden group.

import { svg } from "./dom.js";

const FAR_SCALE = 0.35;
const MAX_FAR_EDGES = 1000;

export class Scene {
  // Edges share trunks, where the last one drawn is the one seen.
  #layers = { plain: svg("g"), critical: svg("g"), selected: svg("g"), boxes: svg("g") };
  element = svg("g", {}, ...Object.values(this.#layers));

  constructor(boxes, edges) {
    Object.assign(this, { boxes, edges });
  }

  update({ frame, scale }) {
    const shift = `translate(${-frame.left} ${-frame.top})`;
    const isFar = scale < FAR_SCALE;
    this.element.setAttribute("transform", `scale(${scale}) ${shift}`);
    this.element.classList.toggle("far", isFar);

    const isLevel = (part) => overlap(part.top, part.height, frame.top, frame.height);
    for (const box of this.boxes) {
      const isInView = isLevel(box) && overlap(box.left, box.width, frame.left, frame.width);
      place(box.element, isInView ? this.#layers.boxes : null);
    }
    // From afar, a crowd of edges is only a haze.
    const isCrowded = isFar && this.edges.filter(isLevel).length > MAX_FAR_EDGES;
    const { plain, critical, selected } = this.#layers;
    for (const edge of this.edges) {
      const marked = edge.isSelected ? selected : edge.isCritical ? critical : null;
      place(edge.element, isLevel(edge) ? (marked ?? (isCrowded ? null : plain)) : null);
    }
  }
}

function overlap(start, length, otherStart, otherLength) {
  return start < otherStart + otherLength && otherStart < start + length;
}

function place(element, layer) {
  if (element.parentNode === layer) return;
  if (layer) layer.append(element);
  else element.remove();
}
