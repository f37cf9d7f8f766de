// The graph, coloured by cost. Its layout comes with the data.

import { Camera } from "./camera.js";
import { keepDrawn } from "./canvas.js";
import { byId, html, svg } from "./dom.js";
import { attachGestures } from "./gestures.js";
import { HeatScale, METRICS } from "./heat.js";
import { formatDuration } from "./numbers.js";
import { Overview } from "./overview.js";
import { costliestFirst } from "./profile.js";
import { Scene } from "./scene.js";
import { attachSearch } from "./search.js";
import { attachTooltip } from "./tooltip.js";

const LEGIBLE_SCALE = 0.8;
const READING_SCALE = 0.95;
const TEXT_INSET = 9;

export function showGraph(profile, selection) {
  if (!profile.graph.refusal) return new GraphView(profile, selection);
  for (const each of byId("graph").querySelectorAll(".toolbar > :not(h2), svg, canvas, .legend")) {
    each.setAttribute("hidden", "");
  }
  byId("refusal").hidden = false;
  byId("refusal").textContent = profile.graph.refusal;
}

class GraphView {
  #picture = byId("picture");

  constructor(profile, selection) {
    const { graph } = profile;
    Object.assign(this, { profile, selection, graph });
    this.boxes = graph.boxes.map((box) => makeBox(box, profile.nodes[box.node], graph.boxHeight));
    this.boxOf = new Map(this.boxes.map((box) => [box.node, box]));
    this.boxOfElement = new Map(this.boxes.map((box) => [box.element, box]));
    this.edges = this.#makeEdges();
    this.scene = new Scene(this.boxes, this.edges);
    this.#picture.append(this.scene.element);

    this.camera = new Camera(this.#picture, graph, () => this.#onMove());
    this.overview = new Overview(byId("overview"), graph, this.camera);
    this.#attachControls();
    this.#colour(METRICS[0]);
    this.#open();
    keepDrawn(this.#picture, () => {
      this.overview.drawBoxes(this.boxes);
      this.#onMove();
    });
    selection.onChange((origin) => this.#onSelection(origin));
  }

  #makeEdges() {
    const path = this.profile.criticalPath.filter((node) => this.boxOf.has(node));
    const nextOnPath = new Map(path.map((node, index) => [node, path[index + 1]]));
    return this.graph.edges.map((edge) => {
      const [source, target] = [this.boxes[edge.source], this.boxes[edge.target]];
      return makeEdge(edge, source, target, nextOnPath.get(source.node) === target.node);
    });
  }

  #attachControls() {
    const { camera, selection } = this;
    const nodeAt = (target) => this.boxOfElement.get(target.closest(".node"))?.node ?? null;
    attachGestures(this.#picture, "graph", {
      pan: (dx, dy) => camera.pan(dx, dy),
      zoom: (factor, point) => camera.zoom(factor, point),
      fit: () => camera.fit(),
      pick: (_, target) => selection.set(nodeAt(target), this),
    });
    attachTooltip(this.#picture, ({ target }) => {
      const node = nodeAt(target);
      return node && [node.name, `${node.op} · ${formatDuration(node.time)}`];
    });
    attachSearch(this.profile.runNodes, selection, (matches) => this.#mark("match", matches));

    const menu = byId("metric");
    menu.append(...METRICS.map((metric) => html("option", {}, metric.label)));
    menu.addEventListener("change", () => this.#colour(METRICS[menu.selectedIndex]));
    for (const kind of ["control", "back"]) {
      byId(`${kind}-key`).hidden = !this.graph.edges.some((edge) => edge.kind === kind);
    }
  }

  #colour(metric) {
    const scale = new HeatScale(metric, this.boxes.map((box) => box.node));
    for (const box of this.boxes) {
      box.element.classList.remove(`heat-${box.level}`);
      box.level = scale.levelOf(box.node);
      box.element.classList.add(`heat-${box.level}`);
      box.costText.textContent = box.node[metric.key] ? metric.format(box.node[metric.key]) : "";
    }
    const keys = scale.labels().map((text, level) => html("span", { class: `heat-${level}` }, text));
    byId("scale").replaceChildren(...keys);
    this.overview.drawBoxes(this.boxes);
  }

  /** Start with the whole graph if it can be read that way, and else at its costliest node. */
  #open() {
    if (this.camera.fittingScale >= LEGIBLE_SCALE) this.camera.fit();
    else this.#centreOn(this.boxOf.get(costliestFirst(this.boxOf.keys())[0]), READING_SCALE);
  }

  #onMove() {
    this.overview.drawFrame(); // first, as it measures, which is slow after a change
    this.scene.update(this.camera);
  }

  #onSelection(origin) {
    const { node, nodes } = this.selection;
    const marked = this.#mark("selected", nodes);
    for (const edge of this.edges) {
      edge.isSelected = edge.source.node === node || edge.target.node === node;
      edge.element.classList.toggle("selected", edge.isSelected);
    }
    if (origin !== this && marked.size) this.#reveal(this.boxOf.get(costliestFirst(marked)[0]));
    this.#onMove();
  }

  /** Give a class to the boxes of `nodes` alone. A constant is shown by the nodes that read it. */
  #mark(name, nodes) {
    const shown = [...nodes].flatMap((node) => (this.boxOf.has(node) ? [node] : node.readers));
    const marked = new Set(shown.filter((node) => this.boxOf.has(node)));
    for (const box of this.boxes) box.element.classList.toggle(name, marked.has(box.node));
    return marked;
  }

  #reveal(box) {
    const { frame, scale } = this.camera;
    const isInView =
      box.left >= frame.left &&
      box.top >= frame.top &&
      box.left + box.width <= frame.left + frame.width &&
      box.top + box.height <= frame.top + frame.height;
    if (scale < LEGIBLE_SCALE) this.#centreOn(box, READING_SCALE);
    else if (!isInView) this.#centreOn(box, scale);
  }

  #centreOn(box, scale) {
    this.camera.show(box.left + box.width / 2, box.top + box.height / 2, scale);
  }
}

function makeBox({ left, top, width, name, op }, node, height) {
  const costText = svg("text", { class: "cost", x: width - TEXT_INSET, y: 29 });
  const element = svg(
    "g",
    { class: "node", transform: `translate(${left} ${top})` },
    svg("rect", { width, height, rx: 6 }),
    svg("text", { class: "name", x: TEXT_INSET, y: 15 }, name),
    svg("text", { x: TEXT_INSET, y: 29 }, op),
    costText,
  );
  element.classList.toggle("critical", node.isCritical);
  element.classList.toggle("idle", !node.executions);
  return { node, left, top, width, height, element, costText, level: 0 };
}

function makeEdge({ kind, isDirect, line, arrowhead }, source, target, isCritical) {
  const element = svg(
    "g",
    { class: `edge ${kind}` },
    svg("path", { class: "shaft", d: line }),
    svg("path", { class: "arrowhead", d: arrowhead }),
  );
  element.classList.toggle("critical", isCritical);
  element.classList.toggle("direct", isDirect);
  const top = Math.min(source.top, target.top);
  return { source, target, top, height: Math.abs(source.top - target.top), element, isCritical };
}
