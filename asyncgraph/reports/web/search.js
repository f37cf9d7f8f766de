// The graph's search box. Typing selects the best match, and Enter the next.

import { byId } from "./dom.js";
import { formatCount } from "./numbers.js";
import { costliestFirst, matcher } from "./profile.js";

export function attachSearch(nodes, selection, onMatches) {
  const input = byId("search");
  const count = byId("search-count");
  let matches = [];
  let position = 0;

  function goTo(wanted) {
    if (!matches.length) return;
    position = (wanted + matches.length) % matches.length;
    count.textContent = `${formatCount(position + 1)} of ${formatCount(matches.length)}`;
    selection.set(matches[position]);
  }

  input.addEventListener("input", () => {
    const query = input.value.trim();
    matches = query ? costliestFirst(nodes.filter(matcher(query))) : [];
    matches.sort((a, b) => (b.name === query) - (a.name === query));
    count.textContent = query ? "no match" : "";
    onMatches(matches);
    goTo(0);
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter") goTo(position + (event.shiftKey ? -1 : 1));
  });
}
