// Starts the views, which know of each other only through the selection.

import { DetailsView } from "./details.js";
import { byId } from "./dom.js";
import { showGraph } from "./graph.js";
import { Profile } from "./profile.js";
import { Selection } from "./selection.js";
import { showSummary } from "./summary.js";
import { TableView } from "./table.js";
import { TimelineView } from "./timeline.js";

const profile = new Profile(JSON.parse(byId("data").textContent));
const selection = new Selection();

showSummary(profile);
new TimelineView(profile, selection);
new TableView(profile, selection);
new DetailsView(profile, selection);
showGraph(profile, selection); // Last, as its first view depends on the room that is left.

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.target.matches("input")) selection.set(null);
});
