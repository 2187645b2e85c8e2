// Tells what lies under the pointer.

import { cssColor } from "./colors.js";
import { cutEnds, firstIndex, marksBetween, timeline } from "./data.js";
import { make, swatch } from "./dom.js";
import { describeJump, jumpsFrom } from "./jumps.js";
import { drawn, graphs, lanes, nameAt, rows } from "./layout.js";
import { arrowLine, arrowsInSight } from "./paint.js";
import { counted, duration, instant, plain } from "./units.js";
import { timeAt, view, xOf } from "./view.js";

/** @import { Mark } from "./data.js" */
/** @import { Lane } from "./layout.js" */
/** @typedef {{offsetX: number, offsetY: number}} Point Within the canvas. */

const NEAR_PIXELS = 3;

/**
 * @template {import("./layout.js").Strip} Found
 * @param {Found[]} strips
 * @param {Point} point
 */
function stripAt(strips, point) {
  const y = point.offsetY + view.top;
  return strips.find(({ top, height }) => y >= top && y < top + height);
}

/**
 * The mark under the pointer, or else one close by. A single one wins over a summary, and one
 * that is too thin to point at over a wide one.
 * @param {Point} point
 */
export function markAt(point) {
  const lane = stripAt(lanes, point);
  if (!lane) return undefined;
  const near = marksBetween(lane.marks, timeAt(point.offsetX - NEAR_PIXELS), timeAt(point.offsetX + NEAR_PIXELS));
  /** @param {Mark} mark */
  const distance = (mark) => Math.max(0, xOf(mark.start) - 1 - point.offsetX, point.offsetX - xOf(mark.end) - 1);
  /** @param {Mark} mark */
  const rarity = (mark) => timeline.labels[mark.label].count;
  near.sort((a, b) => distance(a) - distance(b) || a.count - b.count || rarity(a) - rarity(b) || a.busy - b.busy);
  return near.length > 0 ? { lane, mark: near[0], time: timeAt(point.offsetX) } : undefined;
}

/**
 * @param {number} label
 * @param {string} rest
 */
function withSwatch(label, rest = "") {
  const { name, color } = timeline.labels[label];
  return make("span", "", swatch(cssColor(color)), name, rest);
}

/**
 * @param {Lane} lane
 * @param {Mark} mark
 */
function describeSingle(lane, mark) {
  const label = timeline.labels[mark.label];
  const { before, after } = cutEnds(mark);
  const exactly = mark.busy < 1000 ? "" : ` (${plain(mark.busy)} ns)`;
  const length = `${before || after ? "at least " : ""}${duration(mark.busy)}`;
  let when = [
    `${length}${exactly}, ${label.class}`,
    `from ${instant(mark.start)} to ${instant(mark.end)}`,
    before || after ? "cut by the edge of the window" : "",
  ];
  if (lane.kind === "instants") when = [`at ${instant(mark.start)}`];
  if (lane.kind === "functions") {
    when = [`about ${duration(mark.busy)}, by its sampled stacks`, label.callers && `called from ${label.callers}`];
  }
  return [withSwatch(mark.label), ...when, nameAt(rows[lane.row], mark.start), label.source, mark.text];
}

/**
 * @param {Lane} lane
 * @param {Mark} mark
 */
function describeSlice(lane, mark) {
  const isInstant = lane.kind === "instants";
  const begin = mark.start - (mark.start % drawn.slice);
  const slice = marksBetween(lane.marks, begin, begin + drawn.slice - 1).filter((other) => other.start >= begin);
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
  return [`What begins in the ${duration(drawn.slice)} from ${instant(begin)}`, ...lines, caveat, rows[lane.row].name];
}

/** @param {Point} point */
function describeLevel(point) {
  const graph = stripAt(graphs, point);
  const level = graph?.levels[firstIndex(graph.levels, ([start]) => start > timeAt(point.offsetX)) - 1];
  if (!graph || !level) return [];
  const [start, least, most, last] = level;
  const value = least === most ? plain(last) : `${plain(least)} to ${plain(most)}, then ${plain(last)}`;
  return [graph.name, `${value} ${graph.unit}`, `from ${instant(start)}`, rows[graph.row].name];
}

/** @param {Point} point */
function describeArrow(point) {
  const x = point.offsetX;
  const y = point.offsetY + view.top;
  const arrow = arrowsInSight().find((arrow) => {
    const { x0, y0, x1, y1 } = arrowLine(arrow);
    const along = ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2);
    return along >= 0 && along <= 1 && Math.hypot(x0 + along * (x1 - x0) - x, y0 + along * (y1 - y0) - y) < 2;
  });
  if (!arrow) return [];
  const { from, to, start, end, label, text } = arrow;
  return [
    `${timeline.labels[label].name}${text && ` of ${text}`}`,
    `${nameAt(rows[from], start)} → ${nameAt(rows[to], end)}`,
    `${duration(end - start)} from ${instant(start)}`,
  ];
}

/**
 * The mark that was last pointed at, and where it leads. That may have to come from the server.
 * @type {{key: string, jumpAt?: (time: number) => import("./data.js").Jump | undefined}}
 */
let pointed = { key: "" };

/**
 * @param {{lane: Lane, mark: Mark, time: number}} found
 * @param {() => void} update It is called once the lines are known.
 */
function linesOfJump({ lane, mark, time }, update) {
  const key = [lanes.indexOf(lane), mark.start, mark.end, mark.count].join();
  if (key !== pointed.key) {
    pointed = { key };
    const asked = pointed;
    jumpsFrom(lane, mark).then((jumpAt) => {
      asked.jumpAt = jumpAt;
      if (jumpAt(time) && asked === pointed) update();
    });
  }
  const jump = pointed.jumpAt?.(time);
  return jump ? describeJump(jump) : [];
}

/**
 * @param {Point} point
 * @param {() => void} update It is called when there is more to say.
 */
export function describe(point, update) {
  const found = markAt(point);
  const describeMark = found?.mark.count === 1 ? describeSingle : describeSlice;
  const lines = found ? describeMark(found.lane, found.mark) : describeLevel(point);
  const jump = found ? linesOfJump(found, update) : [];
  // An arrow that merely passes over a command would be taken for its launch.
  const more = jump.length > 0 || found?.lane.kind === "spans" ? jump : describeArrow(point);
  return lines.length > 0 && more.length > 0 ? [...lines, make("hr", ""), ...more] : [...lines, ...more];
}
