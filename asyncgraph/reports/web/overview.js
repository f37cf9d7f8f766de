// The strip beside the graph: all of it, squeezed to fit, with a frame around what is in view.

import { currentTheme, freshContext } from "./canvas.js";
import { pointIn } from "./gestures.js";

const PADDING = 6;

export class Overview {
  #boxesImage = null;

  constructor(canvas, graph, camera) {
    Object.assign(this, { canvas, graph, camera });
    this.context = canvas.getContext("2d", { willReadFrequently: true });
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#goTo(event);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) this.#goTo(event);
    });
  }

  drawBoxes(boxes) {
    const context = freshContext(this.canvas);
    if (!this.canvas.height) return;
    const theme = currentTheme();
    // Many boxes can share a pixel, and the costliest must end up on top.
    for (const box of [...boxes].sort((a, b) => a.level - b.level)) {
      context.fillStyle = theme(box.level ? `heat-${box.level}` : "border");
      context.fillRect(...this.#squeezed(box, 2));
    }
    this.#boxesImage = context.getImageData(0, 0, this.canvas.width, this.canvas.height);
    this.drawFrame();
  }

  drawFrame() {
    if (!this.#boxesImage) return;
    const { context } = this;
    context.putImageData(this.#boxesImage, 0, 0);
    const [x, y, width, height] = this.#squeezed(this.camera.frame, 4);
    const [left, top] = [Math.max(x, 1), Math.max(y, 1)];
    const right = Math.min(x + width, this.canvas.clientWidth - 1);
    const bottom = Math.min(y + height, this.canvas.clientHeight - 1);
    context.strokeStyle = currentTheme()("selected");
    context.lineWidth = 1.5;
    context.strokeRect(left, top, right - left, bottom - top);
  }

  get #scales() {
    return [
      (this.canvas.clientWidth - 2 * PADDING) / this.graph.width,
      (this.canvas.clientHeight - 2 * PADDING) / this.graph.height,
    ];
  }

  #squeezed({ left, top, width, height }, leastSize) {
    const [across, down] = this.#scales;
    const size = [Math.max(width * across, leastSize), Math.max(height * down, leastSize)];
    return [PADDING + left * across, PADDING + top * down, ...size];
  }

  #goTo(event) {
    const { x, y } = pointIn(this.canvas, event);
    const [across, down] = this.#scales;
    this.camera.show((x - PADDING) / across, (y - PADDING) / down, this.camera.scale);
  }
}
