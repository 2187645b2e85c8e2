// Draws the part of the timeline that is in sight.

import { firstIndex, marksBetween, timeline } from "./data.js";
import { byId, cssColor, inkOn, inputById, make, styled } from "./dom.js";
import { HEADING_HEIGHT, arrowHeights, bands, graphs, headings, lanes } from "./layout.js";
import { instant } from "./units.js";
import { plot, scroller, view, xOf } from "./view.js";

/** @import { Mark } from "./data.js" */
/** @import { Graph, Lane, Strip } from "./layout.js" */

/** A state that occurs no more often than this is drawn wide enough to see, however short. */
const RARE = 20;
const DIMMED = 0.13;
const MOST_ARROWS_DRAWN = 3000;

const pen = /** @type {CanvasRenderingContext2D} */ (plot.getContext("2d"));
const fills = timeline.labels.map((label) => cssColor(label.color));
const stackOrder = timeline.labels.map((label) => ["work", "runtime", "wait", ""].indexOf(label.class));

/** @param {string} name */
const themeColor = (name) => getComputedStyle(plot).getPropertyValue(`--${name}`);

/**
 * The left edge and the width of a stretch of time, cut to the canvas.
 * @param {number} begin
 * @param {number} end
 */
function extent(begin, end, narrowest = 1) {
  const left = Math.max(-4, Math.round(xOf(begin)));
  return [
    Math.min(left, view.width - narrowest),
    Math.max(narrowest, Math.min(view.width + 4, Math.round(xOf(end))) - left),
  ];
}

/**
 * Names often share their first word, so that goes first.
 * @param {string} name
 * @param {number} length
 */
function fitted(name, length) {
  if (name.length <= length) return name;
  const rest = name.replace(/^(OpenMP |MPI_|pthread_)/, "");
  return rest.length <= length ? rest : `${rest.slice(0, Math.max(0, length - 2))}…`;
}

/** @param {number} label */
function takeColor(label) {
  pen.fillStyle = fills[label];
  pen.globalAlpha = view.matches && !view.matches[label] ? DIMMED : 1;
}

/**
 * @param {Lane} lane
 * @param {Mark} mark
 */
function paintBox(lane, mark, narrowest = 1) {
  const [left, width] = extent(mark.start, mark.end, narrowest);
  takeColor(mark.label);
  pen.fillRect(left, lane.top, width > 4 ? width - 1 : width, lane.height - 1);
  if (width < 36 || lane.height < 12) return;
  const { name, color } = timeline.labels[mark.label];
  const [start, room] = [Math.max(left, 0) + 4, width - 10];
  const fitting = Math.floor((name.length * room) / pen.measureText(name).width);
  pen.fillStyle = pen.globalAlpha < 1 ? themeColor("text") : inkOn(color);
  pen.globalAlpha = Math.max(pen.globalAlpha, 0.45);
  pen.fillText(fitted(name, fitting), start, lane.top + lane.height / 2, room);
}

/**
 * Marks that cannot be told apart are stacked, each as high as its share of the time.
 * @param {Lane} lane
 * @param {Mark[]} marks
 */
function paintShares(lane, marks) {
  if (marks.length === 0) return;
  /** @type {Map<number, number>} */
  const times = new Map();
  let [end, busy] = [0, 0];
  for (const mark of marks) {
    times.set(mark.label, (times.get(mark.label) ?? 0) + (mark.busy || 1));
    [end, busy] = [Math.max(end, mark.end), busy + (mark.busy || 1)];
  }
  const [left, width] = extent(marks[0].start, end);
  const scale = (lane.height - 1) / Math.max(busy, end - marks[0].start);
  let top = lane.top;
  for (const [label, time] of [...times].sort(([a], [b]) => stackOrder[a] - stackOrder[b] || a - b)) {
    takeColor(label);
    pen.fillRect(left, top, width, Math.max(time * scale, view.matches?.[label] ? 3 : 0.5));
    top += time * scale;
  }
}

/** @param {Lane} lane */
function paintLane(lane) {
  const pixel = (view.end - view.begin) / view.width;
  const grain = Math.max(timeline.slice, 2 ** Math.ceil(Math.log2(pixel)));
  const marks = marksBetween(lane.marks, view.begin - grain, view.end + grain);
  /** @type {Mark[]} */
  let crowd = [];
  /** @type {Mark[]} */
  const boxes = [];
  for (const mark of marks) {
    if (mark.count === 1 && (mark.busy >= grain || grain > 4 * pixel)) {
      boxes.push(mark);
      continue;
    }
    if (crowd.length > 0 && Math.floor(crowd[0].start / grain) !== Math.floor(mark.start / grain)) {
      paintShares(lane, crowd);
      crowd = [];
    }
    crowd.push(mark);
  }
  paintShares(lane, crowd);
  /** @param {Mark} mark */
  const inSight = (mark) => mark.end >= view.begin && mark.start <= view.end;
  boxes.filter(inSight).forEach((mark) => paintBox(lane, mark));
  for (const mark of marks) {
    const standsOut = view.matches ? view.matches[mark.label] : timeline.labels[mark.label].count <= RARE;
    if (standsOut && mark.count === 1 && mark.busy < 2 * pixel && inSight(mark)) paintBox(lane, mark, 2);
  }
}

/** @param {Lane} lane */
function paintInstants(lane) {
  let painted = -Infinity;
  for (const mark of marksBetween(lane.marks, view.begin, view.end)) {
    const [left, width] = extent(mark.start, mark.end, 0);
    if (left + width <= painted && !view.matches?.[mark.label]) continue;
    painted = left + width + 1;
    takeColor(mark.label);
    pen.beginPath();
    pen.moveTo(left, lane.top + 1);
    pen.lineTo(left + width, lane.top + 1);
    pen.lineTo(left + width + 3, lane.top + lane.height - 1);
    pen.lineTo(left - 3, lane.top + lane.height - 1);
    pen.fill();
  }
}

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
  const arrows = timeline.arrows.filter(([, , start, length]) => start <= view.end && start + length >= view.begin);
  const stride = Math.ceil(arrows.length / MOST_ARROWS_DRAWN);
  return arrows.filter((_, index) => index % stride === 0);
}

function paintArrows() {
  const arrows = arrowsInSight();
  pen.strokeStyle = pen.fillStyle = themeColor("text");
  pen.globalAlpha = view.matches ? DIMMED : Math.max(0.1, Math.min(0.7, 8 / Math.sqrt(arrows.length)));
  for (const arrow of arrows) {
    const [[y0, y1], x0, x1] = [arrowHeights(arrow), xOf(arrow[2]), xOf(arrow[2] + arrow[3])];
    const angle = Math.atan2(y1 - y0, x1 - x0);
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
  const [card, color] = [themeColor("card"), themeColor("path")];
  for (const band of bands) {
    let veiled = 0;
    for (const [begin, end] of [...timeline.rows[band.row].path, [Infinity, Infinity]]) {
      if (end < view.begin) continue;
      const [left, width] = begin > view.end ? [view.width, 0] : extent(begin, end);
      [pen.globalAlpha, pen.fillStyle] = [0.6, card];
      pen.fillRect(veiled, band.top, Math.max(0, left - veiled), band.height - 1);
      [pen.globalAlpha, pen.fillStyle, veiled] = [1, color, left + width];
      for (const top of [band.top, band.top + band.height - 4]) pen.fillRect(left, top, width, 3);
      if (width === 0) break;
    }
  }
}

/** @param {number} bottom */
function paintGrid(bottom) {
  const wanted = Math.max(1, ((view.end - view.begin) * 110) / view.width);
  const decade = 10 ** Math.floor(Math.log10(wanted));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= wanted) ?? 10);
  const first = Math.ceil(view.begin / step) * step;
  const ticks = Array.from({ length: Math.floor((view.end - first) / step) + 1 }, (_, index) => first + index * step);
  pen.fillStyle = themeColor("band");
  headings.forEach((top) => pen.fillRect(0, top, view.width, HEADING_HEIGHT));
  pen.fillStyle = themeColor("line");
  ticks.forEach((time) => pen.fillRect(Math.round(xOf(time)), 0, 1, bottom));
  bands.forEach(({ top }) => pen.fillRect(0, top - 1, view.width, 1));
  /** @param {number} time */
  const tick = (time) =>
    styled(make("span", "", instant(time, step, view.end)), { left: `${Math.round(xOf(time))}px` });
  byId("axis").replaceChildren(...ticks.filter((time) => xOf(time) < view.width - 50).map(tick));
}

export function paint() {
  const height = Math.min(byId("names").offsetHeight, Math.floor(0.64 * innerHeight) - 2);
  const top = scroller.scrollTop;
  view.width = Math.max(1, styled(plot, { height: `${height}px` }).clientWidth);
  [plot.width, plot.height] = [view.width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(0, -top);
  [pen.font, pen.textBaseline] = ["11px system-ui, sans-serif", "middle"];
  /** @param {Strip} strip */
  const inSight = (strip) => strip.top + strip.height >= top && strip.top <= top + height;

  paintGrid(top + height);
  lanes.filter(inSight).forEach((lane) => (lane.kind === "instants" ? paintInstants(lane) : paintLane(lane)));
  graphs.filter(inSight).forEach(paintGraph);
  if (inputById("show-path").checked) paintPath();
  paintArrows();
  if (view.focus) {
    const [left, width] = extent(view.focus.begin, view.focus.end, 2);
    [pen.globalAlpha, pen.lineWidth, pen.strokeStyle] = [1, 2, themeColor("text")];
    pen.strokeRect(left, view.focus.top, width, view.focus.height - 1);
  }
}
