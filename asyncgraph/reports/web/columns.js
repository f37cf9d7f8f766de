// The table's columns. Each sorts by the property `key` of a node or a group.

import { formatBytes, formatCount, formatDuration, formatShare } from "./numbers.js";

const orDash = (format) => (value) => (value ? format(value) : "–");

const COSTS = [
  { key: "executions", label: "Runs", format: orDash(formatCount) },
  { key: "computing", label: "Computing", format: orDash(formatDuration) },
  { key: "waiting", label: "Waiting", format: orDash(formatDuration) },
  {
    key: "time",
    label: "Share",
    hint: "Of all nodes' computing and waiting",
    format: (_, item, profile) => {
      if (item.inRun) return orDash(formatShare)(profile.shareOf(item));
      return item.phase === "init" ? "init" : "runner";
    },
  },
  {
    key: "output",
    label: "Output",
    hint: "The size of the outputs, less those that share an input's memory",
    format: orDash(formatBytes),
  },
];

const named = (label) => ({ key: "name", label, isText: true });
const COUNT = { key: "count", label: "Nodes", format: formatCount };
const ENGINE = { key: "engine", label: "Engine", isText: true };

const FIRST_COLUMNS = {
  node: [named("Node"), { key: "op", label: "Op", isText: true }],
  scope: [named("Scope"), COUNT],
  op: [named("Op type"), COUNT],
};

/** With one engine for the whole run, the summary says enough. */
export function columnsFor(grouping, profile) {
  return [...FIRST_COLUMNS[grouping], ...(profile.mixesEngines ? [ENGINE] : []), ...COSTS];
}
