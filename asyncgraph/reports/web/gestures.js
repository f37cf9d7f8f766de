// Pointer, wheel, keys and buttons, the same for the graph and the timeline.

import { byId } from "./dom.js";
import { clamp } from "./numbers.js";

const DRAG_THRESHOLD = 4;
const ZOOM_STEP = 1.6;
const PAN_STEP = 80;
const PIXELS_PER_LINE = 20;

/**
 * `view` has `pan(dx, dy)`, `zoom(factor, point)`, `fit()` and `pick(point, target)`.
 * Its buttons have the ids `name-in`, `name-out` and `name-fit`.
 */
export function attachGestures(element, name, view) {
  attachDragging(element, view);
  element.addEventListener("wheel", (event) => onWheel(event, element, view), { passive: false });

  const zoomIn = () => view.zoom(ZOOM_STEP);
  const zoomOut = () => view.zoom(1 / ZOOM_STEP);
  byId(`${name}-in`).addEventListener("click", zoomIn);
  byId(`${name}-out`).addEventListener("click", zoomOut);
  byId(`${name}-fit`).addEventListener("click", () => view.fit());

  const actions = new Map([
    ["+", zoomIn],
    ["=", zoomIn],
    ["-", zoomOut],
    ["0", () => view.fit()],
    ["ArrowLeft", () => view.pan(PAN_STEP, 0)],
    ["ArrowRight", () => view.pan(-PAN_STEP, 0)],
    ["ArrowUp", () => view.pan(0, PAN_STEP)],
    ["ArrowDown", () => view.pan(0, -PAN_STEP)],
  ]);
  element.addEventListener("keydown", (event) => {
    if (!actions.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions.get(event.key)();
  });
}

export function pointIn(element, event) {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

function attachDragging(element, view) {
  let press = null;
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    press = { x: event.clientX, y: event.clientY, target: event.target, isDrag: false };
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    if (!press || !event.isPrimary) return;
    const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
    if (!press.isDrag && Math.hypot(dx, dy) < DRAG_THRESHOLD) return;
    Object.assign(press, { x: event.clientX, y: event.clientY, isDrag: true });
    view.pan(dx, dy);
  });
  element.addEventListener("pointerup", (event) => {
    if (press && !press.isDrag) view.pick(pointIn(element, event), press.target);
    press = null;
  });
  element.addEventListener("pointercancel", () => (press = null));
}

function onWheel(event, element, view) {
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_LINE;
  const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
  // A pinch on a touchpad arrives as a wheel with Ctrl, in much smaller steps than a mouse's.
  if (event.ctrlKey || event.metaKey) {
    view.zoom(Math.exp(-clamp(dy, -40, 40) / 100), pointIn(element, event));
  } else if (event.shiftKey) {
    view.pan(-dx - dy, 0);
  } else {
    view.pan(-dx, -dy);
  }
}
