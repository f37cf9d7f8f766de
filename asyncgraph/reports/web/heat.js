// From a cost to one of the colours `heat-0` to `heat-5`.

import { formatBytes, formatDuration, largest } from "./numbers.js";

export const METRICS = [
  { key: "time", label: "total time", format: formatDuration },
  { key: "computing", label: "computing", format: formatDuration },
  { key: "waiting", label: "waiting", format: formatDuration },
  { key: "output", label: "output size", format: formatBytes },
];

// Where each colour starts, as a part of the greatest cost. Costs span orders of magnitude.
const FRACTIONS = [0.01, 0.03, 0.1, 0.25, 0.6];

export class HeatScale {
  constructor(metric, nodes) {
    this.metric = metric;
    const greatest = largest(nodes.map((node) => node[metric.key]));
    this.thresholds = greatest ? FRACTIONS.map((part) => Math.ceil(part * greatest)) : [];
  }

  levelOf(node) {
    return this.thresholds.filter((threshold) => node[this.metric.key] >= threshold).length;
  }

  /** One for each level. */
  labels() {
    const starts = this.thresholds.map(this.metric.format);
    return starts.length ? [`< ${starts[0]}`, ...starts.map((start) => `≥ ${start}`)] : ["none"];
  }
}
