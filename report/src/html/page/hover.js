// Tells what lies under the pointer.

import { firstIndex, marksBetween, timeline } from "./data.js";
import { cssColor, make, swatch } from "./dom.js";
import { arrowHeights, graphs, lanes } from "./layout.js";
import { arrowsInSight } from "./paint.js";
import { counted, duration, instant, plain } from "./units.js";
import { scroller, timeAt, xOf } from "./view.js";

/** @import { Mark } from "./data.js" */

const NEAR_PIXELS = 3;

/**
 * @template {import("./layout.js").Strip} Found
 * @param {Found[]} strips
 * @param {MouseEvent} event
 */
function stripAt(strips, event) {
  const y = event.offsetY + scroller.scrollTop;
  return strips.find(({ top, height }) => y >= top && y < top + height);
}

/**
 * The mark under the pointer, or else one close by. A single one wins over a summary, and one
 * that is too thin to point at over a wide one.
 * @param {MouseEvent} event
 */
export function markAt(event) {
  const lane = stripAt(lanes, event);
  if (!lane) return undefined;
  const near = marksBetween(lane.marks, timeAt(event.offsetX - NEAR_PIXELS), timeAt(event.offsetX + NEAR_PIXELS));
  /** @param {Mark} mark */
  const distance = (mark) => Math.max(0, xOf(mark.start) - 1 - event.offsetX, event.offsetX - xOf(mark.end) - 1);
  /** @param {Mark} mark */
  const rarity = (mark) => timeline.labels[mark.label].count;
  near.sort((a, b) => distance(a) - distance(b) || a.count - b.count || rarity(a) - rarity(b) || a.busy - b.busy);
  return near.length > 0 ? { lane, mark: near[0] } : undefined;
}

/**
 * @param {number} label
 * @param {string} rest
 */
function withSwatch(label, rest = "") {
  const { name, color } = timeline.labels[label];
  return make("span", "", swatch(cssColor(color)), name, rest);
}

/** @param {{lane: import("./layout.js").Lane, mark: Mark}} found */
function describeMark({ lane, mark }) {
  const [label, location] = [timeline.labels[mark.label], timeline.rows[lane.row].name];
  const isInstant = lane.kind === "instants";
  if (mark.count === 1) {
    const exactly = mark.busy < 1000 ? "" : ` (${plain(mark.busy)} ns)`;
    const when = isInstant
      ? [`at ${instant(mark.start)}`]
      : [`${duration(mark.busy)}${exactly}, ${label.class}`, `from ${instant(mark.start)} to ${instant(mark.end)}`];
    return [withSwatch(mark.label), ...when, location, label.source, timeline.texts[mark.text]];
  }
  const begin = mark.start - (mark.start % timeline.slice);
  const slice = marksBetween(lane.marks, begin, begin + timeline.slice - 1).filter((other) => other.start >= begin);
  /** @type {Map<number, {count: number, busy: number}>} */
  const sums = new Map();
  for (const { label, count, busy } of slice) {
    const sum = sums.get(label) ?? { count: 0, busy: 0 };
    sums.set(label, { count: sum.count + count, busy: sum.busy + busy });
  }
  const lines = [...sums]
    .sort(([, a], [, b]) => b.busy - a.busy)
    .map(([label, { count, busy }]) =>
      withSwatch(label, `: ${counted(count, "time")}${isInstant ? "" : `, ${duration(busy)}`}`),
    );
  const caveat = sums.has(0) ? "“others” may hold more of those named" : "";
  return [`What begins in the ${duration(timeline.slice)} from ${instant(begin)}`, ...lines, caveat, location];
}

/** @param {MouseEvent} event */
function describeLevel(event) {
  const graph = stripAt(graphs, event);
  const level = graph?.levels[firstIndex(graph.levels, ([start]) => start > timeAt(event.offsetX)) - 1];
  if (!graph || !level) return [];
  const [start, least, most, last] = level;
  const value = least === most ? plain(last) : `${plain(least)} to ${plain(most)}, then ${plain(last)}`;
  return [graph.name, `${value} ${graph.unit}`, `from ${instant(start)}`, timeline.rows[graph.row].name];
}

/** @param {MouseEvent} event */
function describeArrow(event) {
  const [x, y] = [event.offsetX, event.offsetY + scroller.scrollTop];
  const arrow = arrowsInSight().find((arrow) => {
    const [[y0, y1], x0, x1] = [arrowHeights(arrow), xOf(arrow[2]), xOf(arrow[2] + arrow[3])];
    const along = ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2);
    return along >= 0 && along <= 1 && Math.hypot(x0 + along * (x1 - x0) - x, y0 + along * (y1 - y0) - y) < 2;
  });
  if (!arrow) return [];
  const [from, to, start, length, text] = arrow;
  return [
    timeline.texts[text],
    `${timeline.rows[from].name} → ${timeline.rows[to].name}`,
    `${duration(length)} from ${instant(start)}`,
  ];
}

/** @param {MouseEvent} event */
export function describe(event) {
  const found = markAt(event);
  const [lines, arrow] = [found ? describeMark(found) : describeLevel(event), describeArrow(event)];
  return lines.length > 0 && arrow.length > 0 ? [...lines, make("hr", ""), ...arrow] : [...lines, ...arrow];
}
