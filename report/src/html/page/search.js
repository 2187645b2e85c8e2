// The search box, and the legend that fills it.

import { cssColor } from "./colors.js";
import { timeline } from "./data.js";
import { byId, inputById, make, swatch, titled } from "./dom.js";
import { drawn, graphs, lanes, nameAt, nameElements, rows } from "./layout.js";
import { ask } from "./server.js";
import { counted, instant, plain } from "./units.js";
import { focusOn, redraw, reveal, scrollToAny, view } from "./view.js";

/**
 * A match. One with no `start` is a whole row or counter. `lane` counts within the row, and past its lanes is an arrow.
 * @typedef {{strip: import("./layout.js").Strip, start?: number, end?: number, lane?: number, tie?: number, note?: string, isArrow?: boolean}} Hit
 * @typedef {(from: Hit | number | null, step: number) => Promise<Hit | undefined>} Finder
 *   Gives the next hit, or the one before: from another, from a time, or from the very end.
 */

const LEGEND_ENTRIES = 20;

export const query = { text: "", isExact: false };
/** @type {Finder[]} For what lies in time, and for rows and counters. */
let finders = [];
/** @type {{finder: Finder, hit: Hit} | null} */
let current = null;

/**
 * @param {Hit[]} hits
 * @returns {Finder}
 */
const finderOfList = (hits) => async (from, step) => {
  if (typeof from === "number") {
    return step > 0 ? hits.find(({ start = 0 }) => start >= from) : hits.findLast(({ start = 0 }) => start <= from);
  }
  const index = from ? hits.indexOf(from) + step : step > 0 ? 0 : hits.length - 1;
  return hits[index];
};

/**
 * @param {number[]} labels
 * @returns {Finder}
 */
const finderOfServer = (labels) => async (from, step) => {
  const pastAllRows = { row: rows.length, lane: 0, tie: 0 };
  let place = null;
  if (typeof from !== "number")
    place = from && { start: from.start, row: from.strip.row, lane: from.lane, tie: from.tie };
  else if (from > 0) place = { start: step > 0 ? from - 1 : from, ...pastAllRows };
  const found = labels.length > 0 && (await ask({ find: { labels, from: place, backwards: step < 0 } }));
  if (!found) return undefined;
  const lane = rows[found.row].lanes[found.lane];
  return { ...found, strip: lane ?? rows[found.row], isArrow: !lane };
};

/**
 * Each with the number of matches that it stands for.
 * @param {boolean[]} matches
 */
function hitsInPage(matches) {
  const marks = lanes.flatMap((lane) =>
    lane.marks
      .filter((mark) => matches[mark.label])
      .map(({ start, end, count }) => ({ strip: lane, start, end, count })),
  );
  const arrows = drawn.arrows.filter((arrow) => matches[arrow.label]);
  const hits = [
    ...marks,
    ...arrows.map(({ from, start, end }) => ({ strip: rows[from], start, end, count: 1, isArrow: true })),
  ];
  hits.sort((a, b) => a.start - b.start);
  return hits.map((hit, index) => {
    const merged = hit.count > 1 ? `, a summary of ${plain(hit.count)}` : "";
    return { ...hit, note: `${plain(index + 1)} of ${plain(hits.length)}${merged}` };
  });
}

/**
 * @param {number} shown
 * @param {number} absent
 */
function describeCount(shown, absent) {
  const elsewhere = `${counted(absent, "match", "matches")} left out of this file; tracemill view has all`;
  if (shown > 0)
    return `${counted(shown, "match", "matches")}; Enter goes to the next${absent > 0 ? `. Also ${elsewhere}` : ""}`;
  if (absent > 0) return elsewhere;
  const lacksNames =
    timeline.lacksLabels || (timeline.rowCount ?? 0) > rows.length + (timeline.absentRows?.length ?? 0);
  return lacksNames ? "no match among the names that this file has room for" : "no match";
}

/**
 * @param {string} text
 * @param {boolean} isExact
 */
export function search(text, isExact) {
  Object.assign(query, { text, isExact });
  if (inputById("search").value !== text) inputById("search").value = text;
  const sought = text.trim().toLowerCase();
  /** @param {string} name */
  const fits = (name) => sought !== "" && (isExact ? name === text : name.toLowerCase().includes(sought));
  const matches = timeline.labels.map(
    ({ name, wholeName, callers }, index) =>
      index > 0 && (fits(name) || (!isExact && (fits(wholeName ?? "") || fits(callers)))),
  );
  const labels = matches.flatMap((match, index) => (match ? [index] : []));
  const inRun = labels.reduce((sum, label) => sum + timeline.labels[label].count, 0);
  const hits = timeline.isServed ? [] : hitsInPage(matches);
  const inPage = timeline.isServed ? inRun : hits.reduce((sum, hit) => sum + hit.count, 0);
  const fittingRows = rows.filter(({ name, members }) => fits(name) || members.some(([member]) => fits(member)));
  const strips = isExact ? [] : [...fittingRows, ...graphs.filter(({ name }) => fits(name))];
  const absentRows = isExact ? 0 : (timeline.absentRows ?? []).filter(fits).length;

  const named = strips.map((strip) => ({ strip, note: strip.name }));
  finders = [timeline.isServed ? finderOfServer(labels) : finderOfList(hits), finderOfList(named)];
  current = null;
  view.focus = null;
  view.matches = sought === "" || (inRun === 0 && strips.length > 0) ? null : matches;
  nameElements.forEach((element) => element.classList.remove("match"));
  strips.forEach((strip) => nameElements.get(strip)?.classList.add("match"));
  scrollToAny([...hits.map((hit) => hit.strip), ...strips]);
  byId("found").textContent = sought && describeCount(inPage + strips.length, inRun - inPage + absentRows);
  byId("steps").hidden = inPage + strips.length === 0;
  redraw();
}

/** @param {number} step */
async function goToHit(step) {
  const asked = finders;
  // A reader who has moved away from the last match wants the next one from where they are now.
  const { start = view.begin, end = start } = current?.hit ?? {};
  const latest = end >= view.begin && start <= view.end ? current : null;
  const first = latest?.finder ?? finders[0];
  /** @type {[Finder, Hit | number | null][]} */
  const tries = [
    [first, latest?.hit ?? (step > 0 ? Math.floor(view.begin) : Math.ceil(view.end))],
    [finders[1 - finders.indexOf(first)], null],
    [first, null],
  ];
  for (const [finder, from] of tries) {
    const hit = await finder(from, step);
    if (asked !== finders) return;
    if (!hit) continue;
    if (!current) view.remember();
    current = { finder, hit };
    if (hit.isArrow) inputById("show-arrows").checked = true;
    byId("found").textContent =
      hit.note ?? `at ${instant(hit.start ?? 0)}, on ${nameAt(rows[hit.strip.row], hit.start ?? 0)}`;
    if (hit.start === undefined) reveal([hit.strip]);
    else focusOn([hit.strip], hit.start, hit.end ?? hit.start);
    return;
  }
}

function fillLegend() {
  /** @type {Map<string, {color: number | null, busy: number}>} */
  const byName = new Map();
  for (const { name, color, busy } of timeline.labels.filter((label) => label.color !== null)) {
    byName.set(name, { color, busy: busy + (byName.get(name)?.busy ?? 0) });
  }
  const longest = [...byName].sort(([, a], [, b]) => b.busy - a.busy);
  for (const [name, { color }] of longest.slice(0, LEGEND_ENTRIES)) {
    const button = titled(make("button", "cut", swatch(cssColor(color)), name));
    button.addEventListener("click", () => {
      search(query.text === name ? "" : name, query.text !== name);
      // So that Enter goes to the first match, and does not press this button again.
      inputById("search").focus({ preventScroll: true });
    });
    byId("legend").append(button);
  }
  if (longest.length > LEGEND_ENTRIES) {
    byId("legend").append(make("span", "quiet", `and ${plain(longest.length - LEGEND_ENTRIES)} more`));
  }
}

export function connectSearch() {
  const box = inputById("search");
  let steps = Promise.resolve();
  /** @param {number} step It begins where the one before has ended. */
  const queue = (step) => (steps = steps.then(() => goToHit(step)));
  box.addEventListener("input", () => search(box.value, false));
  box.addEventListener("keydown", (event) => event.key === "Enter" && queue(event.shiftKey ? -1 : 1));
  byId("previous").addEventListener("click", () => queue(-1));
  byId("next").addEventListener("click", () => queue(1));
  fillLegend();
}
