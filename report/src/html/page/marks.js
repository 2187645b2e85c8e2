// Draws the states, spans, sampled functions and instants of a lane.

import { apartFrom, cssColor, inkOn, themeColor } from "./colors.js";
import { cutEnds, marksBetween, timeline } from "./data.js";
import { drawn, rows } from "./layout.js";
import { grain, plot, view, xOf } from "./view.js";

/** @import { Mark } from "./data.js" */
/** @import { Lane } from "./layout.js" */

/** A state that occurs no more often than this is drawn wide enough to see, however short. */
const RARE = 20;
export const DIMMED = 0.13;
const NARROWEST_CAPTION = 36;

export const pen = /** @type {CanvasRenderingContext2D} */ (plot.getContext("2d"));
const fills = timeline.labels.map((label) => cssColor(label.color));
const stackOrder = timeline.labels.map((label) => ["work", "runtime", "wait", ""].indexOf(label.class));

/** @type {{lane: Lane, label: number, color: number, left: number, width: number}[]} Those yet to be drawn. */
const captions = [];

/**
 * The left edge and the width of a stretch of time, cut to the canvas.
 * @param {number} begin
 * @param {number} end
 */
export function extent(begin, end, narrowest = 1) {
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
const isDimmed = (label) => view.matches !== null && !view.matches[label];

/** @param {number} label */
function takeColor(label) {
  pen.fillStyle = fills[label];
  pen.globalAlpha = isDimmed(label) ? DIMMED : 1;
}

/**
 * The colour that a mark is drawn in, which is never that of the state it lies in.
 * @param {Lane} lane
 * @param {Mark} mark
 * @returns {number}
 */
function colorOf(lane, mark) {
  const middle = (mark.start + mark.end) / 2;
  const outwards = rows[lane.row].lanes.filter((other) => other.kind === "states" && other.top < lane.top).reverse();
  for (const outer of lane.kind === "spans" ? [] : outwards) {
    const [parent] = marksBetween(outer.marks, middle, middle);
    if (parent) return apartFrom(timeline.labels[mark.label].color, colorOf(outer, parent));
  }
  return apartFrom(timeline.labels[mark.label].color, undefined);
}

/**
 * A torn edge, where the window has cut a state.
 * @param {Lane} lane
 * @param {number} x
 * @param {number} inwards
 */
function paintCut({ top, height }, x, inwards) {
  pen.fillStyle = themeColor("card");
  pen.beginPath();
  for (let corner = 0; corner <= 6; corner++) pen.lineTo(x + (corner % 2) * 5 * inwards, top + (corner * height) / 6);
  pen.fill();
}

/**
 * @param {Lane} lane
 * @param {Mark} mark
 */
function paintBox(lane, mark, narrowest = 1) {
  const [left, width] = extent(mark.start, mark.end, narrowest);
  takeColor(mark.label);
  if (width <= 4) return pen.fillRect(left, lane.top, width, lane.height - 1);
  const color = colorOf(lane, mark);
  pen.fillStyle = cssColor(color);
  pen.fillRect(left, lane.top, width - 1, lane.height - 1);
  const { before, after } = cutEnds(mark);
  if (before) paintCut(lane, xOf(mark.start), 1);
  if (after) paintCut(lane, xOf(mark.end), -1);
  // The deepest frames of a stack share a lane, so a box may cover part of an earlier one, and of its name.
  for (let at = captions.length - 1; captions[at]?.lane === lane; at--) {
    const earlier = captions[at];
    if (earlier.left < left + width) earlier.width = Math.min(earlier.width, left - earlier.left);
    if (earlier.width < NARROWEST_CAPTION) captions.splice(at, 1);
  }
  if (width >= NARROWEST_CAPTION && lane.height >= 12) captions.push({ lane, label: mark.label, color, left, width });
}

/** The names on the boxes. They come last and on their own ground, so that no arrow crosses one. */
export function paintCaptions() {
  const card = themeColor("card");
  const faintInk = themeColor("quiet");
  for (const { lane, label, color, left, width } of captions.splice(0)) {
    pen.font = `${lane.kind === "functions" ? "italic " : ""}11px system-ui, sans-serif`;
    const { name } = timeline.labels[label];
    const start = Math.max(left, 0) + 6;
    const room = width - 14;
    const text = fitted(name, Math.floor((name.length * room) / pen.measureText(name).width));
    const groundWidth = Math.min(room, pen.measureText(text).width) + 2;
    pen.globalAlpha = 1;
    pen.fillStyle = card;
    pen.fillRect(start - 1, lane.top, Math.ceil(groundWidth), lane.height - 1);
    takeColor(label);
    pen.fillStyle = cssColor(color);
    pen.fillRect(start - 1, lane.top, Math.ceil(groundWidth), lane.height - 1);
    pen.globalAlpha = 1;
    pen.fillStyle = isDimmed(label) ? faintInk : inkOn(color);
    pen.fillText(text, start, lane.top + lane.height / 2, room);
  }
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
  let end = 0;
  let busy = 0;
  for (const mark of marks) {
    times.set(mark.label, (times.get(mark.label) ?? 0) + (mark.busy || 1));
    end = Math.max(end, mark.end);
    busy += mark.busy || 1;
  }
  const [left, width] = extent(marks[0].start, end);
  // Between samples the function is not known, so those that are known share the whole height.
  const scale = (lane.height - 1) / (lane.kind === "functions" ? busy : Math.max(busy, end - marks[0].start));
  let top = lane.top;
  for (const [label, time] of [...times].sort(([a], [b]) => stackOrder[a] - stackOrder[b] || a - b)) {
    takeColor(label);
    pen.fillRect(left, top, width, Math.max(time * scale, view.matches?.[label] ? 3 : 0.5));
    top += time * scale;
  }
}

/** @param {Lane} lane */
function paintStretches(lane) {
  const pixel = (view.end - view.begin) / view.width;
  const slice = Math.max(drawn.slice, grain());
  const marks = marksBetween(lane.marks, view.begin - slice, view.end + slice);
  /** @type {Mark[]} */
  let crowd = [];
  /** @type {Mark[]} */
  const boxes = [];
  for (const mark of marks) {
    if (mark.count === 1 && (mark.busy >= slice || slice > 4 * pixel)) {
      boxes.push(mark);
      continue;
    }
    if (crowd.length > 0 && Math.floor(crowd[0].start / slice) !== Math.floor(mark.start / slice)) {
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
    if (!standsOut || mark.busy >= 2 * pixel * mark.count) continue;
    // Of several in one summary, the first and the last are known to lie at its ends.
    const ends =
      mark.count === 1 ? [mark] : [mark.start, mark.end].map((time) => ({ ...mark, start: time, end: time }));
    ends.filter(inSight).forEach((known) => paintBox(lane, known, 2));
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

/** @param {Lane} lane */
export const paintLane = (lane) => (lane.kind === "instants" ? paintInstants(lane) : paintStretches(lane));
