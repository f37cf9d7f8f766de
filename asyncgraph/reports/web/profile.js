// The measurements, with the totals and links that the views need.

import { sumOf } from "./numbers.js";

export class Profile {
  constructor(data) {
    Object.assign(this, data);
    for (const node of this.nodes) {
      node.time = node.computing + node.waiting;
      node.inRun = node.phase === "run";
      node.isCritical = false;
      node.readers = [];
    }
    for (const node of this.nodes) {
      node.inputs = node.inputs.map((index) => this.nodes[index]);
      for (const input of node.inputs) input.readers.push(node);
    }
    this.criticalPath = data.criticalPath.map((index) => this.nodes[index]);
    for (const node of this.criticalPath) node.isCritical = true;

    // Init ops and queue runners are listed on request, but count for nothing.
    this.runNodes = this.nodes.filter((node) => node.inRun);
    this.totals = totalsOf(this.runNodes);
    this.opTypes = opTypesOf(this.runNodes);
  }

  /** The part of all nodes' time that a node or an op type took. */
  shareOf(item) {
    return item.inRun && item.time ? item.time / this.totals.time : 0;
  }
}

export const costliestFirst = (nodes) => [...nodes].sort((a, b) => b.time - a.time);

/** A test for whether a node or an op type has each word of `query` in its name or its op. */
export function matcher(query) {
  const words = query.toLowerCase().split(" ").filter(Boolean);
  return (item) => {
    const text = `${item.name} ${item.op ?? ""}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

function totalsOf(nodes) {
  const keys = ["executions", "computing", "waiting", "time", "output"];
  return Object.fromEntries(keys.map((key) => [key, sumOf(nodes, key)]));
}

function opTypesOf(nodes) {
  const groups = new Map();
  for (const node of nodes) {
    if (!groups.has(node.op)) groups.set(node.op, []);
    groups.get(node.op).push(node);
  }
  return [...groups].map(([name, members]) => {
    return { name, members, count: members.length, inRun: true, ...totalsOf(members) };
  });
}
