// The table's columns. Each sorts by the property `key` of a node or an op type.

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

export const NODE_COLUMNS = [
  { key: "name", label: "Node", isText: true },
  { key: "op", label: "Op", isText: true },
  ...COSTS,
];

export const OP_COLUMNS = [
  { key: "name", label: "Op type", isText: true },
  { key: "count", label: "Nodes", format: formatCount },
  ...COSTS,
];
