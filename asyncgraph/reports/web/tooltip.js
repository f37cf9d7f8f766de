// The note that follows the pointer.

import { byId, html } from "./dom.js";

const OFFSET = 14;

/** `linesAt` gives the lines for a pointer event, or nothing. */
export function attachTooltip(element, linesAt) {
  const tooltip = byId("tooltip");
  element.addEventListener("pointermove", (event) => {
    const lines = event.buttons ? null : linesAt(event);
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.replaceChildren(...lines.map((line) => html("div", {}, line)));
    tooltip.style.left = tooltip.style.top = 0; // Near the edge it would be measured squeezed.
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const fitsBelow = event.clientY + OFFSET + height < innerHeight;
    tooltip.style.left = `${Math.min(event.clientX + OFFSET, innerWidth - width - OFFSET)}px`;
    tooltip.style.top = `${event.clientY + (fitsBelow ? OFFSET : -OFFSET - height)}px`;
  });
  for (const type of ["pointerleave", "wheel"]) {
    element.addEventListener(type, () => (tooltip.hidden = true), { passive: true });
  }
}
