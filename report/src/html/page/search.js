// The search box, and the legend that fills it.

import { timeline } from "./data.js";
import { byId, cssColor, inputById, make, swatch } from "./dom.js";
import { lanes } from "./layout.js";
import { counted, plain } from "./units.js";
import { focusOn, redraw, scrollToAny, view } from "./view.js";

const LEGEND_ENTRIES = 20;

/** @type {{lane: import("./layout.js").Lane, mark: import("./data.js").Mark}[]} */
let hits = [];
let currentHit = -1;

/** @param {(name: string) => boolean} fits */
function search(fits) {
  const matches = timeline.labels.map((label, index) => index > 0 && fits(label.name));
  view.matches = inputById("search").value === "" ? null : matches;
  hits = lanes.flatMap((lane) =>
    lane.marks.filter((mark) => view.matches?.[mark.label]).map((mark) => ({ lane, mark })),
  );
  hits.sort((a, b) => a.mark.start - b.mark.start);
  scrollToAny(hits.map((hit) => hit.lane));
  [currentHit, view.focus] = [-1, null];
  const count = timeline.labels.reduce((sum, label, index) => sum + (matches[index] ? label.count : 0), 0);
  const found = count === 0 ? "no match" : `${counted(count, "match", "matches")}; Enter goes to the next`;
  byId("found").textContent = view.matches ? found : "";
  redraw();
}

/** @param {number} step */
function goToHit(step) {
  if (hits.length === 0) return;
  currentHit = (Math.max(currentHit + step, -1) + hits.length) % hits.length;
  const { lane, mark } = hits[currentHit];
  focusOn(lane, mark.start, mark.end);
  const merged = mark.count > 1 ? `, a summary of ${plain(mark.count)}` : "";
  byId("found").textContent = `${plain(currentHit + 1)} of ${plain(hits.length)}${merged}`;
}

function fillLegend() {
  /** @type {Map<string, {color: number | null, busy: number}>} */
  const byName = new Map();
  for (const mark of lanes.filter((lane) => lane.kind !== "instants").flatMap((lane) => lane.marks)) {
    const { name, color } = timeline.labels[mark.label];
    const entry = byName.get(name);
    if (entry) entry.busy += mark.busy;
    else byName.set(name, { color, busy: mark.busy });
  }
  const longest = [...byName].sort(([, a], [, b]) => b.busy - a.busy);
  for (const [name, { color }] of longest.slice(0, LEGEND_ENTRIES)) {
    const button = Object.assign(make("button", "cut", swatch(cssColor(color)), name), { title: name });
    button.addEventListener("click", () => {
      inputById("search").value = inputById("search").value === name ? "" : name;
      search((other) => other === name);
    });
    byId("legend").append(button);
  }
  if (longest.length > LEGEND_ENTRIES) {
    byId("legend").append(make("span", "quiet", `and ${plain(longest.length - LEGEND_ENTRIES)} more`));
  }
}

export function connectSearch() {
  const box = inputById("search");
  box.addEventListener("input", () => search((name) => name.toLowerCase().includes(box.value.toLowerCase())));
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") goToHit(event.shiftKey ? -1 : 1);
  });
  fillLegend();
}
