// The node, or the group of nodes, that all views show.

export class Selection {
  item = null;
  nodes = new Set();
  #listeners = [];

  /** `origin` is the view in which the user chose it, which has no need to move. */
  set(item, origin = null) {
    this.item = item;
    this.nodes = new Set(item ? (item.members ?? [item]) : []);
    for (const listener of this.#listeners) listener(origin);
  }

  get node() {
    return this.item?.members ? null : this.item;
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }
}
