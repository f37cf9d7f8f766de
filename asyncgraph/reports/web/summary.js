// The figures at the top.

import { byId, html } from "./dom.js";
import { counted, formatBytes, formatDuration, sumOf } from "./numbers.js";

export function showSummary(profile) {
  const { totals, criticalPath, peakMemory } = profile;
  byId("counts").textContent = [
    counted(profile.runNodes.length, "node"),
    counted(profile.opTypes.length, "op type"),
    counted(profile.steps + profile.droppedSteps, "step"),
  ].join(" · ");

  const pathTime = formatDuration(sumOf(criticalPath, "time"));
  byId("summary").append(
    figure("Duration", formatDuration(profile.duration), "measuring included"),
    figure("Computing", formatDuration(totals.computing), "summed over nodes"),
    figure("Waiting", formatDuration(totals.waiting), "summed over nodes"),
    ...peakMemory.map(([device, peak]) => {
      return figure("Peak memory", formatBytes(peak), shortDevice(device));
    }),
    figure("Critical path", pathTime, counted(criticalPath.length, "node")),
  );
}

export const shortDevice = (name) => name.replace(/^\/job:localhost\/replica:0\/task:0\/device:/, "");

function figure(label, value, note) {
  return html(
    "div",
    {},
    html("dt", {}, label),
    html("dd", { class: "figure" }, value),
    html("dd", { class: "note" }, note),
  );
}
