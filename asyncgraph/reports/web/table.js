// The table of costs. Only the rows in view exist as elements.

import { columnsFor } from "./columns.js";
import { byId, html, isolated } from "./dom.js";
import { clamp, counted, formatCount } from "./numbers.js";
import { matcher } from "./profile.js";

const ROW_HEIGHT = 26; // as in page.css
const SPARE_ROWS = 8;
const NOUNS = { node: "node", scope: "scope", op: "op type" }; // by grouping
const compareText = new Intl.Collator("en", { numeric: true }).compare;

export class TableView {
  #table = byId("table");
  #scroller = byId("table-scroller");
  #filter = byId("filter");
  #otherPhases = byId("other-phases").control;
  #depth = byId("depth").control;
  #grouping;
  #order = { key: "time", isDescending: true };
  #items = [];

  constructor(profile, selection) {
    Object.assign(this, { profile, selection });
    for (const grouping of Object.keys(NOUNS)) {
      byId(`by-${grouping}`).addEventListener("click", () => this.#group(grouping));
    }
    byId("by-scope").hidden = !profile.scopesByDepth.length;
    document.querySelector("main").classList.toggle("mixed-engines", profile.mixesEngines);
    this.#depth.append(...profile.scopesByDepth.map((_, index) => html("option", {}, index + 1)));
    this.#depth.value = profile.scopes.defaultDepth;
    this.#depth.addEventListener("change", () => this.#list());
    this.#filter.addEventListener("input", () => this.#list());
    this.#otherPhases.addEventListener("change", () => this.#list());
    this.#table.addEventListener("keydown", (event) => this.#onKey(event));
    this.#scroller.addEventListener("scroll", () => this.#drawRows());
    new ResizeObserver(() => this.#drawRows()).observe(this.#scroller);
    selection.onChange((origin) => this.#onSelection(origin));
    this.#group("node");
  }

  get #columns() {
    return columnsFor(this.#grouping, this.profile);
  }

  get #unfiltered() {
    const { nodes, runNodes, opTypes, scopesByDepth } = this.profile;
    if (this.#grouping === "op") return opTypes;
    if (this.#grouping === "scope") return scopesByDepth[this.#depth.selectedIndex];
    return this.#otherPhases.checked ? nodes : runNodes;
  }

  /** The row for the selection, which among groups is the one that has the selected node. */
  get #selectedIndex() {
    const { item, node } = this.selection;
    if (!node || this.#grouping === "node") return this.#items.indexOf(item);
    return this.#items.findIndex((group) => group.members.includes(node));
  }

  #group(grouping) {
    const { nodes, runNodes } = this.profile;
    this.#grouping = grouping;
    for (const each of Object.keys(NOUNS)) {
      byId(`by-${each}`).setAttribute("aria-pressed", each === grouping);
    }
    byId("depth").hidden = grouping !== "scope";
    byId("other-phases").hidden = grouping !== "node" || nodes.length === runNodes.length;
    if (!this.#columns.some((column) => column.key === this.#order.key)) {
      this.#order = { key: "time", isDescending: true };
    }
    const headers = this.#columns.map((column) => {
      const button = html("button", { title: column.hint ?? "" }, column.label);
      button.addEventListener("click", () => this.#sortBy(column));
      return html("th", { class: column.key, scope: "col" }, button);
    });
    this.#table.tHead.rows[0].replaceChildren(...headers);
    this.#list();
  }

  #sortBy({ key, isText }) {
    const isDescending = key === this.#order.key ? !this.#order.isDescending : !isText;
    this.#order = { key, isDescending };
    this.#list();
  }

  #list() {
    const all = this.#unfiltered;
    const { key, isDescending } = this.#order;
    const { isText } = this.#columns.find((column) => column.key === key);
    const compare = isText ? compareText : (a, b) => a - b;
    this.#items = all.filter(matcher(this.#filter.value));
    this.#items.sort((a, b) => (isDescending ? -1 : 1) * compare(a[key], b[key]));

    for (const header of this.#table.tHead.rows[0].cells) {
      if (header.className !== key) header.removeAttribute("aria-sort");
      else header.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    }
    const shown = this.#items.length < all.length ? `${formatCount(this.#items.length)} of ` : "";
    byId("row-count").textContent = shown + counted(all.length, NOUNS[this.#grouping]);
    this.#table.setAttribute("aria-rowcount", this.#items.length + 1);
    this.#scroller.scrollTop = 0;
    this.#drawRows();
  }

  #drawRows() {
    const { scrollTop, clientHeight } = this.#scroller;
    const count = this.#items.length;
    const first = clamp(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0, count);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS, count);
    const selected = this.#selectedIndex;
    const rows = this.#items.slice(first, end).map((item, offset) => {
      return this.#row(item, first + offset, first + offset === selected);
    });
    this.#table.tBodies[0].replaceChildren(spacer(first), ...rows, spacer(count - end));
    if (selected < first || selected >= end) this.#table.removeAttribute("aria-activedescendant");
    else this.#table.setAttribute("aria-activedescendant", `row-${selected}`);
  }

  #row(item, index, isSelected) {
    const cells = this.#columns.map(({ key, isText, format }) => {
      if (!isText) return html("td", { class: key }, format(item[key], item, this.profile));
      const text = key === "name" ? item.label : item[key];
      return html("td", { class: key, title: item[key] }, isolated(text));
    });
    const state = { "aria-rowindex": index + 2, "aria-selected": isSelected };
    const row = html("tr", { id: `row-${index}`, ...state }, ...cells);
    row.classList.toggle("critical", Boolean(item.isCritical));
    row.classList.toggle("outside", !item.inRun);
    row.style.setProperty("--share", `${100 * this.profile.shareOf(item)}%`);
    row.addEventListener("click", () => this.selection.set(item, this));
    return row;
  }

  #onKey(event) {
    const index = this.#selectedIndex;
    const page = Math.floor(this.#scroller.clientHeight / ROW_HEIGHT) - 1;
    const wanted = new Map([
      ["ArrowDown", index + 1],
      ["ArrowUp", index - 1],
      ["PageDown", index + page],
      ["PageUp", index - page],
      ["Home", 0],
      ["End", Infinity],
    ]).get(event.key);
    if (wanted === undefined || !this.#items.length) return;
    event.preventDefault();
    this.#table.focus({ preventScroll: true });
    this.selection.set(this.#items[clamp(wanted, 0, this.#items.length - 1)], this);
  }

  #onSelection(origin) {
    const { node } = this.selection;
    if (node && this.#selectedIndex < 0) {
      // What was chosen elsewhere must not be hidden here.
      this.#filter.value = "";
      this.#otherPhases.checked ||= !node.inRun;
      this.#list();
    }
    if (this.#selectedIndex >= 0) this.#scrollTo(this.#selectedIndex, origin !== this);
    this.#drawRows();
  }

  #scrollTo(index, shouldCentre) {
    const { scrollTop, clientHeight } = this.#scroller;
    const atTop = index * ROW_HEIGHT;
    const atBottom = atTop + 2 * ROW_HEIGHT - clientHeight; // The header covers one row.
    const nearest = clamp(scrollTop, atBottom, atTop);
    if (nearest === scrollTop) return;
    this.#scroller.scrollTop = shouldCentre ? (atTop + atBottom) / 2 : nearest;
  }
}

function spacer(rows) {
  const row = html("tr", { class: "spacer", "aria-hidden": true }, html("td"));
  row.style.height = `${rows * ROW_HEIGHT}px`;
  return row;
}
