// Draws the part of the timeline that is in sight.

import { themeColor } from "./colors.js";
import { firstIndex, marksBetween, report, timeline } from "./data.js";
import { byId, inputById, make, styled } from "./dom.js";
import { HEADING_HEIGHT, arrowHeights, drawn, graphs, headings, lanes, rows } from "./layout.js";
import { DIMMED, extent, paintCaptions, paintLane, pen } from "./marks.js";
import { instant } from "./units.js";
import { isInSight, plot, scroller, view, xOf } from "./view.js";

/** @import { Graph } from "./layout.js" */

const MOST_ARROWS_DRAWN = 3000;

/** @param {Graph} graph */
function paintGraph({ levels, top, height, least, most }) {
  /** @param {number} value */
  const yOf = (value) => top + height - 3 - ((value - least) / (most - least || 1)) * (height - 6);
  const first = Math.max(0, firstIndex(levels, ([start]) => start > view.begin) - 1);
  pen.fillStyle = themeColor("accent");
  for (let index = first; index < levels.length && levels[index][0] <= view.end; index++) {
    const [start, low, high, last] = levels[index];
    const [left, width] = extent(start, levels[index + 1]?.[0] ?? timeline.end, 0);
    pen.globalAlpha = 0.25;
    pen.fillRect(left, yOf(0), width, yOf(last) - yOf(0));
    pen.globalAlpha = 1;
    pen.fillRect(left, yOf(last) - 0.5, width, 1.5);
    const before = levels[index - 1]?.[3] ?? last;
    const [upper, lower] = [yOf(Math.max(high, before)), yOf(Math.min(low, before))];
    pen.fillRect(left, upper, 1, lower - upper);
  }
}

/** The arrows that are drawn: those in sight, thinned evenly if they are too many to read. */
export function arrowsInSight() {
  if (!inputById("show-arrows").checked) return [];
  const arrows = drawn.arrows.filter(({ start, end }) => start <= view.end && end >= view.begin);
  const stride = Math.ceil(arrows.length / MOST_ARROWS_DRAWN);
  return arrows.filter((_, index) => index % stride === 0);
}

/**
 * The ends of an arrow in pixels. A canvas drops a line that reaches very far, so they are kept near it.
 * @param {import("./data.js").Arrow} arrow
 */
export function arrowLine(arrow) {
  const [from, to] = arrowHeights(arrow);
  const [left, right] = [arrow.start, arrow.end].map(xOf);
  /** @type {(x: number) => number} */
  const heightAt = (x) => from + ((to - from) * (x - left)) / (right - left);
  const x0 = Math.max(left, -view.width);
  const x1 = Math.min(right, 2 * view.width);
  return { x0, y0: x0 === left ? from : heightAt(x0), x1, y1: x1 === right ? to : heightAt(x1) };
}

function paintArrows() {
  const arrows = arrowsInSight();
  const strength = Math.max(0.1, Math.min(0.7, 8 / Math.sqrt(arrows.length)));
  pen.strokeStyle = pen.fillStyle = themeColor("text");
  for (const arrow of arrows) {
    const { x0, y0, x1, y1 } = arrowLine(arrow);
    const angle = Math.atan2(y1 - y0, x1 - x0);
    pen.globalAlpha = view.matches && !view.matches[arrow.label] ? Math.min(DIMMED, strength) : strength;
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, y1);
    for (const side of [-0.4, 0.4]) pen.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
    pen.fill();
  }
}

/** Veils all but the critical path, and underlines that. */
function paintPath() {
  const card = themeColor("card");
  const color = themeColor("path");
  for (const row of rows.filter((row) => isInSight(row))) {
    let veiled = 0;
    const veil = (/** @type {number} */ until) => {
      Object.assign(pen, { globalAlpha: 0.6, fillStyle: card });
      pen.fillRect(veiled, row.top, Math.max(0, until - veiled), row.height - 1);
    };
    for (const { start, end, busy } of marksBetween(row.path, view.begin, view.end)) {
      const [left, width] = extent(start, end);
      veil(left);
      // Stretches that are too short to tell apart are as strong as their share of the time.
      Object.assign(pen, { globalAlpha: Math.max(0.15, busy / (end - start || 1)), fillStyle: color });
      for (const top of [row.top, row.top + row.height - 4]) pen.fillRect(left, top, width, 3);
      veiled = left + width;
    }
    veil(view.width);
  }
}

/** Fades what the verdict does not cover, and draws the edges of what it does. */
function paintVerdictWindow() {
  const [begin, end] = report.window;
  for (const { edge, outside } of [
    { edge: begin, outside: timeline.begin },
    { edge: end, outside: timeline.end },
  ]) {
    if (edge === outside) continue;
    const [x, far] = [edge, outside].map((time) => Math.max(-2, Math.min(view.width + 2, xOf(time))));
    Object.assign(pen, { globalAlpha: 0.45, fillStyle: themeColor("card") });
    pen.fillRect(x, view.top, far - x, view.height);
    Object.assign(pen, { globalAlpha: 1, fillStyle: themeColor("accent") });
    pen.fillRect(Math.round(x) - 1, view.top, 2, view.height);
  }
}

function paintFocus() {
  if (!view.focus) return;
  const [left, width] = extent(view.focus.begin, view.focus.end, 2);
  Object.assign(pen, { globalAlpha: 1, lineWidth: 2, strokeStyle: themeColor("text") });
  view.focus.strips.forEach(({ top, height }) => pen.strokeRect(left, top, width, height - 1));
}

function paintGrid() {
  const wanted = Math.max(1, ((view.end - view.begin) * 110) / view.width);
  const decade = 10 ** Math.floor(Math.log10(wanted));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= wanted) ?? 10);
  const first = Math.ceil(view.begin / step) * step;
  const ticks = Array.from({ length: Math.floor((view.end - first) / step) + 1 }, (_, index) => first + index * step);
  pen.fillStyle = themeColor("band");
  headings.forEach((top) => pen.fillRect(0, top, view.width, HEADING_HEIGHT));
  pen.fillStyle = themeColor("line");
  ticks.forEach((time) => pen.fillRect(Math.round(xOf(time)), view.top, 1, view.height));
  rows.filter((row) => isInSight(row)).forEach(({ top }) => pen.fillRect(0, top - 1, view.width, 1));
  /** @param {number} time */
  const tick = (time) =>
    styled(make("span", "", instant(time, step, view.end)), { left: `${Math.round(xOf(time))}px` });
  byId("axis").replaceChildren(...ticks.filter((time) => xOf(time) < view.width - 50).map(tick));
}

export function measure() {
  view.height = Math.min(byId("names").offsetHeight, Math.floor(0.64 * innerHeight) - 2);
  view.width = Math.max(1, styled(plot, { height: `${view.height}px` }).clientWidth);
  view.top = scroller.scrollTop;
}

export function paint() {
  plot.width = view.width * devicePixelRatio;
  plot.height = view.height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(0, -view.top);
  pen.textBaseline = "middle";

  paintGrid();
  lanes.filter((lane) => isInSight(lane)).forEach(paintLane);
  graphs.filter((graph) => isInSight(graph)).forEach(paintGraph);
  paintArrows();
  paintCaptions();
  paintVerdictWindow();
  if (inputById("show-path").checked) paintPath();
  paintFocus();
}
