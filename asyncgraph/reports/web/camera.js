// Which part of the graph is in view: the point at the centre, and the magnification.

import { clamp } from "./numbers.js";

const MAX_SCALE = 2.5;
const MARGIN = 16;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;

  constructor(viewport, content, onMove) {
    Object.assign(this, { viewport, content, onMove });
  }

  /** The visible rectangle, in the graph's coordinates. */
  get frame() {
    const width = this.viewport.clientWidth / this.scale;
    const height = this.viewport.clientHeight / this.scale;
    return { left: this.x - width / 2, top: this.y - height / 2, width, height };
  }

  get fittingScale() {
    const across = (this.viewport.clientWidth - 2 * MARGIN) / this.content.width;
    const down = (this.viewport.clientHeight - 2 * MARGIN) / this.content.height;
    return clamp(Math.min(across, down), 1e-4, 1);
  }

  moveTo(x, y, scale = this.scale) {
    this.x = clamp(x, 0, this.content.width);
    this.y = clamp(y, 0, this.content.height);
    this.scale = scale;
    this.onMove();
  }

  /** Like `moveTo`, but it wastes no part of the view on what lies outside the graph. */
  show(x, y, scale) {
    const within = (wanted, extent, pixels) => {
      const half = Math.min((pixels / 2 - MARGIN) / scale, extent / 2);
      return clamp(wanted, half, extent - half);
    };
    const { clientWidth, clientHeight } = this.viewport;
    const { width, height } = this.content;
    this.moveTo(within(x, width, clientWidth), within(y, height, clientHeight), scale);
  }

  pan(dx, dy) {
    this.moveTo(this.x - dx / this.scale, this.y - dy / this.scale);
  }

  /** What is under `point`, by default the centre, stays there. */
  zoom(factor, point) {
    const scale = clamp(this.scale * factor, Math.min(this.fittingScale, 0.5), MAX_SCALE);
    const shift = 1 / this.scale - 1 / scale;
    const dx = point ? point.x - this.viewport.clientWidth / 2 : 0;
    const dy = point ? point.y - this.viewport.clientHeight / 2 : 0;
    this.moveTo(this.x + dx * shift, this.y + dy * shift, scale);
  }

  fit() {
    this.show(0, 0, this.fittingScale);
  }
}
